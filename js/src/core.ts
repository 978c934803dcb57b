// The crate's validation, planning, shaders and decoding, in WebAssembly. core/src/calls.rs lists the calls.

import { invalid, SamplerError } from "./errors.js";
import type { Ids } from "./types.js";
import { wasmBytes } from "./wasm.js";

interface Exports {
  memory: WebAssembly.Memory;
  text_area(bytes: number): number;
  word_area(words: number): number;
  call(): number;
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

/** The lists that go with a call. */
export class Words {
  readonly lists: (Uint32Array | Int32Array)[] = [];
  length = 0;

  /** Gives where the list starts, and how long it is. */
  add(field: string, ids: Ids): [number, number] {
    const list = isWords(ids) ? ids : Uint32Array.from(listOf(field, ids), (id) => word(field, id));
    this.lists.push(list);
    this.length += list.length;
    return [this.length - list.length, list.length];
  }
}

export function isWords(value: unknown): value is Uint32Array | Int32Array {
  return value instanceof Uint32Array || value instanceof Int32Array;
}

function listOf(field: string, ids: unknown): ArrayLike<unknown> {
  if (Array.isArray(ids) || ids instanceof BigInt64Array) return ids;
  throw invalid(field, ids, "a list of ids");
}

function word(field: string, id: unknown): number {
  const number = typeof id === "bigint" || typeof id === "number" ? Number(id) : NaN;
  if (Number.isInteger(number) && number >= -(2 ** 31) && number < 2 ** 32) return number;
  throw invalid(field, `given ${String(id)}`, "given whole numbers of 32 bits");
}

export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

const camelCase = (text: string): string => text.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

let compiled: Promise<WebAssembly.Module> | undefined;

// It is part of the script, so that no bundler has to be told where it is.
const compile = (): Promise<WebAssembly.Module> => WebAssembly.compile(wasmBytes());

export class Core {
  readonly #exports: Exports;
  readonly #encoder = new TextEncoder();
  readonly #decoder = new TextDecoder();
  #lastId = 0;

  private constructor(exports: Exports) {
    this.#exports = exports;
  }

  static async create(): Promise<Core> {
    const instance = await WebAssembly.instantiate(await (compiled ??= compile()));
    return new Core(instance.exports as unknown as Exports);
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

  call<T>(call: object, words = new Words(), moreLines = ""): Reply<T> {
    const core = this.#exports;
    const text = this.#encoder.encode(JSON.stringify(call) + moreLines);
    // Either may grow the memory, which ends every view of it.
    const textAt = core.text_area(text.length) >>> 0;
    let wordsAt = core.word_area(words.length) >>> 0;
    new Uint8Array(core.memory.buffer).set(text, textAt);
    for (const list of words.lists) {
      new Uint32Array(core.memory.buffer, wordsAt, list.length).set(list);
      wordsAt += list.byteLength;
    }

    const placesAt = core.call() >>> 0;
    const { buffer } = core.memory;
    const [replyAt, replyBytes, uploadAt, uploadWords] = new Uint32Array(buffer, placesAt, 4);
    const reply = this.#decoder.decode(new Uint8Array(buffer, replyAt, replyBytes));
    const [json = ""] = reply.split("\n", 1);
    const value = JSON.parse(json) as (T & Failure) | null;
    const rest = reply.slice(json.length + 1);
    if (value?.error !== undefined) {
      const about = {
        field: value.field === null ? undefined : camelCase(value.field),
        request: value.request ?? undefined,
      };
      throw new SamplerError(value.error, camelCase(rest), about);
    }
    return { value: value as T, text: rest, words: new Uint32Array(buffer, uploadAt, uploadWords) };
  }
}
