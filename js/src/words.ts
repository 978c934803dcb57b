// The lists of numbers that go with a call to the core.

import { invalid } from "./errors.js";
import type { Ids } from "./types.js";

/** Where a list starts among the words, and how long it is. */
export type Span = [start: number, length: number];

export class Words {
  readonly #pieces: [byteOffset: number, bytes: Uint8Array][] = [];
  length = 0;

  add(field: string, ids: Ids): Span {
    return this.addBytes([isWords(ids) ? ids : Uint32Array.from(listOf(field, ids), (id) => word(field, id))]);
  }

  /** Joins the arrays' bytes into one list. */
  addBytes(arrays: readonly ArrayBufferView[]): Span {
    const start = this.length;
    let end = 4 * start;
    for (const array of arrays) {
      this.#pieces.push([end, bytesOf(array)]);
      end += array.byteLength;
    }
    this.length = Math.ceil(end / 4);
    return [start, this.length - start];
  }

  copyTo(memory: Uint8Array, byteOffset: number): void {
    for (const [start, bytes] of this.#pieces) memory.set(bytes, byteOffset + start);
  }
}

export const bytesOf = (array: ArrayBufferView): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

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
