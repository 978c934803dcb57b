// Puts a batch as the core reads it. What a request means is for the core to say.

import { Breakers } from "./breakers.js";
import { isWords, snakeCase, Words } from "./core.js";
import { invalid, onlyKeys, SamplerError, whole } from "./errors.js";
import type { Request } from "./request.js";
import type { Resources, Runner } from "./runner.js";
import { Sequence, type Sequences } from "./sequences.js";
import type { BatchOptions, IdsInBuffer, Layout, Mask, Place } from "./types.js";

export interface Packed {
  batch: object;
  words: Words;
  /** A line for each request. */
  settings: string;
  resources: Resources;
}

const DTYPES = ["f32", "f16", "bf16"];
const OUTPUTS = ["scaledLogits", "softmax", "maskedLogits", "probabilities"];
const LAYOUT_KEYS = ["vocab", "dtype", "rows", "offset", "rowStride"];
/** With the keys of each that is an object. */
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
const large = (field: string, value: unknown): number => whole(field, value, Number.MAX_SAFE_INTEGER);

function oneOf(field: string, value: string, names: string[]): string {
  if (names.includes(value)) return value;
  throw invalid(field, value, `one of ${names.join(", ")}`);
}

type Storage = Pick<GPUBuffer, "size" | "usage">;

function sizeOf(name: string, buffer: Storage | undefined): number {
  if (typeof buffer?.size !== "number") throw invalid(name, buffer, "a GPUBuffer");
  if (buffer.usage & GPUBufferUsage.STORAGE) return buffer.size;
  throw new SamplerError("MissingUsage", `the ${name} buffer lacks the STORAGE usage`, { field: name });
}

function rowsIn(name: string, buffer: Storage, given: Layout): object {
  onlyKeys(`the layout of ${name}`, given, LAYOUT_KEYS);
  const { vocab, dtype = "f32", rows = 1, offset = 0, rowStride = vocab } = given;
  const shape = { dtype: oneOf("dtype", dtype, DTYPES), rows: whole("rows", rows), vocab: whole("vocab", vocab) };
  const layout = { ...shape, offset: large("offset", offset), rowStride: large("rowStride", rowStride) };
  return { bufferSize: sizeOf(name, buffer), layout };
}

function place(name: string, own: Place | undefined): object | undefined {
  return own && { bufferSize: sizeOf(name, own.buffer), offset: large(`${name}.offset`, own.offset ?? 0) };
}

function outputKind({ of }: NonNullable<BatchOptions["output"]>): object | string {
  return typeof of === "object" ? { sortedTopK: whole("sortedTopK", of.sortedTopK) } : oneOf("output.of", of, OUTPUTS);
}

function mask(field: string, own: Mask, words: Words): object {
  if (isWords(own)) return { words: words.add(field, own) };
  if (typeof own === "object" && "row" in own) return { row: whole(`${field}.row`, own.row) };
  throw invalid(field, own, "a Uint32Array, an Int32Array or { row }");
}

const isInBuffer = (value: unknown): value is IdsInBuffer => typeof value === "object" && "first" in (value ?? {});

/** What JSON would lose or garble. */
function plain(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  return ArrayBuffer.isView(value) || value instanceof Map ? Array.from(value as Iterable<unknown>) : value;
}

class Packer {
  readonly words = new Words();
  readonly runner: Runner;
  pool: Sequences | undefined;
  settings = "";

  constructor(runner: Runner) {
    this.runner = runner;
  }

  /** Adds the request's settings, and gives what no request file could hold. */
  add(request: Request): object {
    const extras: Record<string, unknown> = {};
    const settings: Record<string, unknown> = {};
    for (const [key, value] of Object.entries(request) as [string, unknown][]) {
      if (value === undefined || value === null) continue;
      if (key === "slot") {
        extras.slot = whole(key, value);
      } else if (key === "mask") {
        extras.mask = mask(key, value as Mask, this.words);
      } else if (key === "draftMasks") {
        if (!Array.isArray(value)) throw invalid(key, value, "a list of masks");
        extras.draftMasks = value.map((own: Mask) => mask(key, own, this.words));
      } else if (key === "sequence") {
        if (!(value instanceof Sequence) || value.pool.runner !== this.runner)
          throw invalid(key, value, "this sampler's");
        if (value.pool !== (this.pool ??= value.pool))
          throw invalid(key, "of a second pool", "of the batch's one pool");
        extras.sequence = value.handle;
      } else if (value instanceof Breakers && key === "dryBreakers") {
        if (value.core !== this.runner.core) throw invalid(key, "another sampler's", "this sampler's");
        extras.breakers = value.id;
      } else if ((key === "prompt" || key === "output") && isWords(value)) {
        extras[key] = this.words.add(key, value);
      } else if ((key === "score" || key === "draftTokens") && isInBuffer(value)) {
        const { first, stride = 1, count } = value;
        extras[key] = [whole(`${key}.first`, first), whole(`${key}.stride`, stride), whole(`${key}.count`, count)];
      } else {
        const isOrder = key === "order" && Array.isArray(value);
        settings[snakeCase(key)] = isOrder ? value.map((stage) => snakeCase(String(stage))) : value;
      }
    }
    this.settings += `\n${JSON.stringify(settings, plain)}`;
    return extras;
  }
}

export function pack(
  runner: Runner,
  logits: Storage,
  layout: Layout,
  requests: readonly Request[],
  options: BatchOptions,
): Packed {
  if (!Array.isArray(requests)) throw invalid("requests", requests, "an array");
  onlyKeys("options", options, Object.keys(OPTION_KEYS));
  for (const [name, own] of Object.entries(options) as [keyof BatchOptions, unknown][]) {
    const known = OPTION_KEYS[name];
    if (known && own) onlyKeys(name, own, known);
  }
  const packer = new Packer(runner);
  const extras = Array.from(requests, (request: Request | undefined, index) => {
    try {
      if (typeof request !== "object" || (request as unknown) === null)
        throw new SamplerError("InvalidRequest", invalid("it", request, "an object").message);
      return packer.add(request);
    } catch (error) {
      if (!(error instanceof SamplerError)) throw error;
      throw new SamplerError("InvalidRequest", `request ${index}: ${error.message}`, {
        field: error.field,
        request: index,
      });
    }
  });

  const { tokens, tokenLayout, output, masks, draftRows, draftTokens, scoredTokens, fallbackToken = 0 } = options;
  // `Inputs`, in the crate's src/plan/inputs.rs.
  const inputs = {
    logits: rowsIn("logits", logits, layout),
    masks: masks && [place("masks", masks), whole("wordsPerMask", masks.wordsPerMask)],
    draftRows: draftRows && rowsIn("draftRows", draftRows.buffer, draftRows.layout),
    draftRowsAreProbabilities: draftRows?.areProbabilities === true,
    draftTokens: place("draftTokens", draftTokens),
    scoredTokens: place("scoredTokens", scoredTokens),
    tokens: place("tokens", tokens),
    fixedTokenLayout: tokenLayout && [whole("slots", tokenLayout.slots), whole("mostDrafts", tokenLayout.mostDrafts)],
    fallbackToken: whole("fallbackToken", fallbackToken),
    output: output && [outputKind(output), place("output", output)],
    tokensShareBuffer: !!tokens && [logits, scoredTokens?.buffer].includes(tokens.buffer),
    outputHoldsLogits: output?.buffer === logits,
  };
  const batch = { extras, inputs, entropy: Math.floor(Math.random() * 2 ** 53), pool: packer.pool?.id };
  const resources = {
    logits: logits as GPUBuffer,
    masks: masks?.buffer,
    draftRows: draftRows?.buffer,
    draftTokens: draftTokens?.buffer,
    scoredTokens: scoredTokens?.buffer,
    tokens: tokens?.buffer,
    output: output?.buffer,
    sequences: packer.pool?.buffer,
  };
  return { batch, words: packer.words, settings: packer.settings, resources };
}
