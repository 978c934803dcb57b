import { invalid } from "../errors.js";
import type { StopStrings } from "../settings/stop-strings.js";
import type { Tokenizer } from "./library.js";

/** Watches the text of one row's output for stop strings. */
export class StopText {
  readonly #matcher: StopStrings;
  readonly #tokenizer: Tokenizer;
  /** The tokens from here to `#matched` are decoded again, since a token's text can depend on the one before. */
  #context: number;
  #matched: number;

  constructor(matcher: StopStrings, tokenizer: Tokenizer | undefined, promptLength: number) {
    if (typeof tokenizer?.decode !== "function") throw invalid("tokenizer", tokenizer, "given beside stop_strings");
    this.#matcher = matcher;
    this.#tokenizer = tokenizer;
    [this.#context, this.#matched] = [promptLength - 1, promptLength];
  }

  hasStopped(history: bigint[]): boolean {
    const decode = (end: number): string =>
      this.#tokenizer.decode(history.slice(this.#context, end), { clean_up_tokenization_spaces: false });
    const added = decode(history.length).slice(decode(this.#matched).length);
    // The rest of a character may be yet to come. The matcher still counts the token.
    const isWhole = !added.endsWith("\uFFFD");
    if (isWhole) [this.#context, this.#matched] = [this.#matched, history.length];
    return this.#matcher.push(isWhole ? added : "").stop !== null;
  }
}
