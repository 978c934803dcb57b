import type { Core } from "../core.js";
import { whole } from "../errors.js";
import { Words } from "../words.js";
import { idFor, sharedCore, texts, tokenBytes } from "./shared.js";

/** What a token adds to an output. */
export interface Emitted {
  /** The text that can be shown now. It never holds a stop string. */
  text: string;
  /** The index of the string that has ended the output. Later tokens add nothing. */
  stop: number | null;
}

/**
 * Finds stop strings in one output as it streams, however its tokens divide it. It holds back
 * whatever may still become a stop string, and any character that is not yet whole.
 */
export class StopStrings {
  /** Whether it has no string to look for. */
  readonly isEmpty: boolean;
  readonly #core: Core;
  readonly #id: number;

  /** @internal */
  constructor(core: Core, creation: (id: number) => object) {
    this.#core = core;
    this.#id = idFor(this, core);
    this.isEmpty = core.call<boolean>(creation(this.#id)).value;
  }

  /** It takes up to 256 strings, of 1 to 1,024 bytes. One that ends within the first `minTokens` is passed over. */
  static async create(strings: readonly string[], minTokens = 0): Promise<StopStrings> {
    const stops = [texts("strings", strings), whole("minTokens", minTokens)];
    return new StopStrings(await sharedCore(), (id) => ({ stops: [id, ...stops] }));
  }

  /** Takes the next token's text or, since a token may be part of a character, its bytes. */
  push(token: string | Uint8Array): Emitted {
    const [bytes, words] = [tokenBytes("token", token), new Words()];
    return this.#core.call<Emitted>({ push: [this.#id, words.addBytes([bytes]), bytes.length] }, words).value;
  }

  /** The text that it still holds, for when the output has ended in another way. */
  flush(): string {
    return this.#core.call<string>({ flush: this.#id }).value;
  }
}
