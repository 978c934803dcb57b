// A reply on the page, token by token. Whatever the model says goes in as text, and never as markup.

import { hide, show } from "./alternatives.js";
import type { Token } from "./messages.js";

export class Reply {
  readonly paragraph = Object.assign(document.createElement("p"), { className: "assistant" });
  readonly #tokens: Token[] = [];

  get isEmpty(): boolean {
    return this.#tokens.length === 0;
  }

  /** The first token is left out once there are others, since its step reads the whole chat. */
  get timing(): string {
    const tokens = this.#tokens.slice(this.#tokens.length > 1 ? 1 : 0);
    const mean = (key: "modelMs" | "samplerMs"): number =>
      tokens.reduce((sum, own) => sum + own[key], 0) / tokens.length;
    const backend = tokens[0]?.backend === "webgpu" ? "WebGPU" : "WebAssembly";
    return `A token takes the model ${mean("modelMs").toFixed(1)} ms, and the sampler ${mean("samplerMs").toFixed(2)} ms in ${backend}.`;
  }

  add(token: Token): void {
    this.#tokens.push(token);
    if (!token.text) return;
    // A reply is one tab stop, and the arrow keys move within it.
    const tabIndex = this.paragraph.firstChild ? -1 : 0;
    const span = Object.assign(document.createElement("span"), {
      className: "token",
      tabIndex,
      textContent: token.text,
    });
    span.setAttribute("aria-describedby", "alternatives");
    span.style.setProperty("--doubt", String(1 - (token.alternatives.find((own) => own.isDrawn)?.before ?? 1)));
    span.onpointerenter = span.onfocus = span.onclick = () => show(span, token);
    span.onpointerleave = span.onblur = hide;
    span.onkeydown = (event) => {
      const next = { ArrowLeft: span.previousSibling, ArrowRight: span.nextSibling }[event.key] as HTMLElement | null;
      if (!next) return;
      this.paragraph.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
      next.tabIndex = 0;
      next.focus();
    };
    this.paragraph.append(span);
  }
}
