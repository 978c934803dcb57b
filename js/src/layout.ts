// The arguments that both back ends take beside their requests.

import { invalid, oneOf, onlyKeys, whole } from "./errors.js";
import type { Dtype, Layout, OutputKind, TokenLayout } from "./types.js";

export const large = (field: string, value: unknown): number => whole(field, value, Number.MAX_SAFE_INTEGER);

export function wholeLayout(name: string, given: Layout, defaultDtype: Dtype = "f32"): Required<Layout> {
  onlyKeys(`the layout of ${name}`, given, ["vocab", "dtype", "rows", "offset", "rowStride"]);
  const { vocab, dtype = defaultDtype, rows = 1, offset = 0, rowStride = vocab } = given;
  return {
    dtype: oneOf("dtype", dtype, ["f32", "f16", "bf16"]),
    rows: whole("rows", rows),
    vocab: whole("vocab", vocab),
    offset: large("offset", offset),
    rowStride: large("rowStride", rowStride),
  };
}

export function outputKind(of: OutputKind): object | string {
  if (typeof of !== "object")
    return oneOf("output.of", of, ["scaledLogits", "softmax", "maskedLogits", "probabilities"]);
  onlyKeys("output.of", of, ["sortedTopK"]);
  return { sortedTopK: whole("sortedTopK", of.sortedTopK) };
}

export const slotsAndDrafts = (given: TokenLayout | undefined): number[] | undefined =>
  given && [whole("slots", given.slots), whole("mostDrafts", given.mostDrafts)];

export function flag(field: string, value: unknown): boolean {
  if (typeof value === "boolean") return value;
  throw invalid(field, value, "true or false");
}

/** `known` has the keys of each option that is an object. */
export function onlyOptions(options: object, known: Record<string, string[] | null>): void {
  onlyKeys("options", options, Object.keys(known));
  for (const [name, own] of Object.entries(options)) {
    const keys = known[name];
    if (keys && own) onlyKeys(name, own, keys);
  }
}
