// One build of the crate, in WebAssembly. Its src/bridge lists what each can be asked.

import { SamplerError } from "./errors.js";
import { camelCase } from "./spelling.js";
import { Words } from "./words.js";

interface Exports {
  memory: WebAssembly.Memory;
  text_area(bytes: number): number;
  word_area(words: number): number;
  call(textBytes: number): number;
}

interface Failure {
  error?: string;
  request: number | null;
  field: string | null;
}

/** The words are a view, which stands until the next call. */
export interface Reply<T> {
  value: T;
  text: string;
  words: Uint32Array<ArrayBuffer>;
}

/** A quarter of what WebAssembly can address, since a batch may be copied again in there. */
const MOST_BYTES = 2 ** 30;

/** JSON has no infinity, but JavaScript reads so large a number as one. */
const inJavaScript = (json: string): string =>
  json.replaceAll('"mirostat_mu":', '"mirostatMu":').replaceAll('"-inf"', "-1e999");

export class Core {
  readonly #exports: Exports;
  readonly #samples: boolean;
  readonly #encoder = new TextEncoder();
  readonly #decoder = new TextDecoder();
  #lastId = 0;

  private constructor(exports: Exports, samples: boolean) {
    this.#exports = exports;
    this.#samples = samples;
  }

  /** A sampler's results and errors are put as JavaScript has them. A file's keys keep their own spelling. */
  static async create(module: Promise<WebAssembly.Module>, role: "sampler" | "settings"): Promise<Core> {
    const instance = await WebAssembly.instantiate(await module);
    return new Core(instance.exports as unknown as Exports, role === "sampler");
  }

  get bytes(): number {
    return this.#exports.memory.buffer.byteLength;
  }

  /** For something that the core is to keep. */
  newId(): number {
    return (this.#lastId = (this.#lastId + 1) >>> 0);
  }

  forget(id: number): void {
    this.call({ forget: id });
  }

  call<T>(call: object, words = new Words(), moreText = ""): Reply<T> {
    const core = this.#exports;
    const text = `${JSON.stringify(call)}\n${moreText}`;
    // No UTF-16 unit takes more.
    const textRoom = 3 * text.length;
    const bytes = textRoom + 4 * words.length;
    if (bytes > MOST_BYTES)
      throw new SamplerError("TooLarge", `bytes in one call: ${bytes} is over the limit of ${MOST_BYTES}`);
    // Either may grow the memory, which ends every view of it.
    const textAt = core.text_area(textRoom) >>> 0;
    const wordsAt = core.word_area(words.length) >>> 0;
    const memory = new Uint8Array(core.memory.buffer);
    const { written } = this.#encoder.encodeInto(text, memory.subarray(textAt, textAt + textRoom));
    words.copyTo(memory, wordsAt);

    const placesAt = core.call(written) >>> 0;
    const { buffer } = core.memory;
    const [replyAt, replyBytes, replyWordsAt, replyWords] = new Uint32Array(buffer, placesAt, 4);
    const reply = this.#decoder.decode(new Uint8Array(buffer, replyAt, replyBytes));
    const [json = ""] = reply.split("\n", 1);
    const value = JSON.parse(this.#samples ? inJavaScript(json) : json) as (T & Failure) | null;
    const rest = reply.slice(json.length + 1);
    if (value?.error !== undefined) {
      const spell = this.#samples ? camelCase : String;
      const field = value.field === null ? undefined : spell(value.field);
      throw new SamplerError(value.error, spell(rest), { field, request: value.request ?? undefined });
    }
    return { value: value as T, text: rest, words: new Uint32Array(buffer, replyWordsAt, replyWords) };
  }
}
