// A reply on the page, token by token. Whatever the model says goes in as text, and never as markup.

import type { PreTrainedTokenizer } from "@huggingface/transformers";
import type { Sample } from "logit-sampler/transformers";

const alternatives = document.getElementById("alternatives") as HTMLTableElement;

export class Reply {
  text = "";
  readonly #paragraph: HTMLElement;
  readonly #tokenizer: PreTrainedTokenizer;
  readonly #tokens: number[] = [];

  constructor(paragraph: HTMLElement, tokenizer: PreTrainedTokenizer) {
    this.#paragraph = paragraph;
    this.#tokenizer = tokenizer;
  }

  add({ token, logprobs }: Sample): void {
    if (token === null || !logprobs) return;
    this.#tokens.push(token);
    const text = this.#tokenizer.decode(this.#tokens, {
      skip_special_tokens: true,
      clean_up_tokenization_spaces: false,
    });
    // A token may be only the start of a character, which then shows with the token that ends it.
    if (text === this.text || text.endsWith("\uFFFD")) return;

    const span = document.createElement("span");
    Object.assign(span, { className: "token", tabIndex: 0, textContent: text.slice(this.text.length) });
    span.style.setProperty("--doubt", String(1 - Math.exp(logprobs.logprob)));
    const listed =
      logprobs.rank <= logprobs.top.length ? logprobs.top : [...logprobs.top, { token, logprob: logprobs.logprob }];
    for (const event of ["pointerenter", "focus"]) span.addEventListener(event, () => this.#show(span, listed, token));
    for (const event of ["pointerleave", "blur"]) span.addEventListener(event, () => (alternatives.hidden = true));
    this.#paragraph.append(span);
    this.text = text;
  }

  #show(under: HTMLElement, listed: { token: number; logprob: number }[], drawn: number): void {
    alternatives.replaceChildren();
    for (const { token, logprob } of listed) {
      const row = alternatives.insertRow();
      row.classList.toggle("drawn", token === drawn);
      row.insertCell().textContent = JSON.stringify(
        this.#tokenizer.decode([token], { clean_up_tokenization_spaces: false }),
      );
      row.insertCell().textContent = `${(100 * Math.exp(logprob)).toFixed(1)}%`;
    }
    const { left, bottom } = under.getBoundingClientRect();
    Object.assign(alternatives.style, { left: `${left + scrollX}px`, top: `${bottom + scrollY + 4}px` });
    alternatives.hidden = false;
  }
}
