// A batch's buffers, as the core's planning sees them.

import { invalid, SamplerError, whole } from "../errors.js";
import { flag, large, onlyOptions, outputKind, slotsAndDrafts, wholeLayout } from "../layout.js";
import type { Layout } from "../types.js";
import type { Resources } from "./runner.js";
import type { BatchOptions, Place } from "./types.js";

const OPTION_KEYS: Record<keyof BatchOptions, string[] | null> = {
  tokens: ["buffer", "offset"],
  tokenLayout: ["slots", "mostDrafts"],
  fallbackToken: null,
  output: ["buffer", "offset", "of"],
  masks: ["buffer", "offset", "wordsPerMask"],
  draftRows: ["buffer", "layout", "areProbabilities"],
  draftTokens: ["buffer", "offset"],
  scoredTokens: ["buffer", "offset"],
};

type Storage = Pick<GPUBuffer, "size" | "usage">;

function sizeOf(name: string, buffer: Storage | undefined): number {
  if (ArrayBuffer.isView(buffer)) throw invalid(name, buffer, "a GPUBuffer: logit-sampler/cpu takes arrays");
  if (typeof buffer?.size !== "number" || typeof buffer.usage !== "number") throw invalid(name, buffer, "a GPUBuffer");
  if (buffer.usage & GPUBufferUsage.STORAGE) return buffer.size;
  throw new SamplerError("MissingUsage", `the ${name} buffer lacks the STORAGE usage`, { field: name });
}

function rowsIn(name: string, buffer: Storage, layout: Layout): object {
  return { layout: wholeLayout(name, layout), bufferSize: sizeOf(name, buffer) };
}

function place(name: string, own: Place | undefined): object | undefined {
  return own && { bufferSize: sizeOf(name, own.buffer), offset: large(`${name}.offset`, own.offset ?? 0) };
}

/** `Inputs`, in the crate's src/plan/inputs.rs. */
export function inputsOf(logits: Storage, layout: Layout, options: BatchOptions): object {
  onlyOptions(options, OPTION_KEYS);
  const { tokens, tokenLayout, output, masks, draftRows, draftTokens, scoredTokens, fallbackToken = 0 } = options;
  return {
    logits: rowsIn("logits", logits, layout),
    masks: masks && [place("masks", masks), whole("wordsPerMask", masks.wordsPerMask)],
    draftRows: draftRows && rowsIn("draftRows", draftRows.buffer, draftRows.layout),
    draftRowsAreProbabilities: flag("areProbabilities", draftRows?.areProbabilities ?? false),
    draftTokens: place("draftTokens", draftTokens),
    scoredTokens: place("scoredTokens", scoredTokens),
    tokens: place("tokens", tokens),
    fixedTokenLayout: slotsAndDrafts(tokenLayout),
    fallbackToken: whole("fallbackToken", fallbackToken),
    output: output && [outputKind(output.of), place("output", output)],
    tokensShareBuffer: !!tokens && [logits, scoredTokens?.buffer].includes(tokens.buffer),
    outputHoldsLogits: output?.buffer === logits,
  };
}

export function resourcesOf(logits: GPUBuffer, options: BatchOptions): Resources {
  return {
    logits,
    masks: options.masks?.buffer,
    draftRows: options.draftRows?.buffer,
    draftTokens: options.draftTokens?.buffer,
    scoredTokens: options.scoredTokens?.buffer,
    tokens: options.tokens?.buffer,
    output: options.output?.buffer,
  };
}
