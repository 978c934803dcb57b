// A batch's arrays, on their way into the core and out again.

import { invalid, SamplerError, whole } from "../errors.js";
import { flag, onlyOptions, outputKind, slotsAndDrafts, wholeLayout } from "../layout.js";
import type { Dtype, Layout } from "../types.js";
import { bytesOf, isWords, type Span, type Words } from "../words.js";
import type { BatchOptions, Logits } from "./types.js";

const OPTION_KEYS: Record<keyof BatchOptions, string[] | null> = {
  tokens: null,
  tokenLayout: ["slots", "mostDrafts"],
  fallbackToken: null,
  output: ["values", "of"],
  masks: ["values", "wordsPerMask"],
  draftRows: ["values", "layout", "areProbabilities"],
  draftTokens: null,
  scoredTokens: null,
};

const DTYPES: Record<string, Dtype[]> = { Float32Array: ["f32"], Float16Array: ["f16"], Uint16Array: ["f16", "bf16"] };

/**
 * Only the layout's rows are copied, and not what lies between them, such as a prompt's other positions.
 * It gives their new layout as the fields of the crate's `Layout`, in order.
 */
function addRows(words: Words, name: string, values: Logits, given: Layout): [Span, unknown[]] {
  const kind = ArrayBuffer.isView(values) ? values[Symbol.toStringTag] : "";
  const dtypes = DTYPES[kind];
  if (!dtypes) throw invalid(name, values, "a Float32Array, a Float16Array or a Uint16Array");
  const { dtype, rows, vocab, offset, rowStride } = wholeLayout(name, given, dtypes[0]);
  if (!dtypes.includes(dtype) || (dtypes.length > 1 && !given.dtype))
    throw invalid("dtype", given.dtype, `${dtypes.join(" or ")} for a ${kind}`);
  if (rows > 1 && rowStride < vocab) throw invalid("rowStride", rowStride, `at least the vocabulary, ${vocab}`);
  const needed = rows && offset + (rows - 1) * rowStride + vocab;
  if (needed > values.length) {
    const message = `the ${name} array holds ${values.length} elements, but ${needed} are needed`;
    throw new SamplerError("BufferTooSmall", message, { field: name });
  }
  const [bytes, size] = [bytesOf(values), dtype === "f32" ? 4 : 2];
  const pieces: Uint8Array[] = [];
  for (let row = 0; row < rows && vocab > 0; row++) {
    const start = size * (offset + row * rowStride);
    pieces.push(bytes.subarray(start, start + size * vocab));
  }
  return [words.addBytes(pieces), [dtype, rows, vocab, 0, vocab]];
}

function addWords(words: Words, name: string, values: unknown): Span {
  if (isWords(values)) return words.add(name, values);
  throw invalid(name, values, "a Uint32Array or an Int32Array");
}

function addOutput(words: Words, values: unknown): Span {
  if (values instanceof Float32Array) return words.addBytes([values]);
  throw invalid("output.values", values, "a Float32Array");
}

/** `Arrays`, in the crate's src/bridge/cpu.rs. */
export function addArrays(words: Words, logits: Logits, layout: Layout, options: BatchOptions): object {
  onlyOptions(options, OPTION_KEYS);
  const { tokens, tokenLayout, output, masks, draftRows, draftTokens, scoredTokens, fallbackToken } = options;
  return {
    logits: addRows(words, "logits", logits, layout),
    masks: masks && [addWords(words, "masks.values", masks.values), whole("wordsPerMask", masks.wordsPerMask)],
    draftRows: draftRows && [
      addRows(words, "draftRows", draftRows.values, draftRows.layout),
      flag("areProbabilities", draftRows.areProbabilities ?? false),
    ],
    draftTokens: draftTokens && addWords(words, "draftTokens", draftTokens),
    scoredTokens: scoredTokens && addWords(words, "scoredTokens", scoredTokens),
    tokens: tokens && addWords(words, "tokens", tokens),
    tokenLayout: slotsAndDrafts(tokenLayout),
    fallbackToken: fallbackToken === undefined ? undefined : whole("fallbackToken", fallbackToken),
    output: output && [outputKind(output.of), addOutput(words, output.values)],
  };
}

/** `written` is the tokens and then the output. */
export function copyBack(written: Uint32Array, { tokens, output }: BatchOptions): void {
  tokens?.set(written.subarray(0, tokens.length));
  if (output) bytesOf(output.values).set(bytesOf(written.subarray(tokens?.length)));
}
