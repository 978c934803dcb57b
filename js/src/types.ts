/** The type of one logit. None of them needs a device feature. */
export type Dtype = "f32" | "f16" | "bf16";

/** Where rows of logits lie in a buffer. Offsets and strides count elements, not bytes. */
export interface Layout {
  /** Tokens in a row. */
  vocab: number;
  /** The default is `"f32"`. */
  dtype?: Dtype;
  /** The default is 1. */
  rows?: number;
  /** The first element of the first row. */
  offset?: number;
  /** From the start of one row to the start of the next. The default is `vocab`. */
  rowStride?: number;
}

export type { Engine, Stage } from "./fields.js";

/** Token ids. A long list is quickest as a `Uint32Array` or an `Int32Array`. */
export type Ids = readonly (number | bigint)[] | Uint32Array | Int32Array | BigInt64Array;

/** `count` ids in one of the batch's buffers, at the indices `first`, `first + stride` and so on. */
export interface IdsInBuffer {
  first: number;
  count: number;
  stride?: number;
}

/** Bit `id % 32` of word `id / 32` is 1 for an allowed token; or one of the batch's `masks`. */
export type Mask = Uint32Array | Int32Array | { row: number };

/** What to add to tokens' logits. `-Infinity` bans a token. */
export type Biases =
  Readonly<Record<number, number>> | ReadonlyMap<number, number> | readonly (readonly [number, number])[];

/** What mirostat or adaptive-p carries from one draw to the next. */
export type SamplerState = readonly (number | null)[];

export type OutputKind = "scaledLogits" | "softmax" | "maskedLogits" | "probabilities" | { sortedTopK: number };

export interface TokenLayout {
  slots: number;
  mostDrafts: number;
}

/** `nan` and `empty` are rows that cannot be sampled, and `stale` is a sequence that the GPU never created. */
export type Status = "ok" | "nan" | "empty" | "finished" | "stale";

export type Finish = "stop" | "length" | "full" | "nan" | "empty";

/** What one request gave. */
export interface Sample {
  status: Status;
  /** Null unless the status is `ok`. */
  token: number | null;
  /** Its probability among the kept tokens. */
  prob: number;
  /** How many tokens passed the filters. */
  kept: number;
  /** Set once no further token is allowed. */
  finish: Finish | null;
  /** Natural logs. Ranks count from 1. */
  logprobs: { logprob: number; rank: number; top: { token: number; logprob: number }[] } | null;
  scores: { token: number; logprob: number; rank: number }[];
  mirostatMu: number | null;
  /** Pass it to the next request, unless a sequence carries it. */
  state: SamplerState | null;
  /** The accepted drafts that come before `token`. */
  accepted: Sample[];
  /** For a tree of drafts, which of its tokens those are. */
  path: number[];
  /** For a search, which has no `token`, its live beams by index. `finish` says whether it is done. */
  beams: Beam[];
}

/** A live beam after a step. */
export interface Beam {
  /** Which of the search's rows it reads in the next step. */
  index: number;
  /** The beam of the step before that it goes on from. A beam's best child keeps its index. */
  parent: number;
  token: number;
  /** The sum of its tokens' edited logprobs. */
  score: number;
}

/** An output that a search has brought to its end. */
export interface Hypothesis {
  /** Without the prompt, and with any stop token. */
  tokens: number[];
  /** The sum of their edited logprobs, over their number to the power of `lengthPenalty`. */
  score: number;
  finish: Finish;
}

/** A search, read back. */
export interface SearchUpdate {
  /** Unless it is `ok` there are no hypotheses. */
  status: Status;
  /** Why it is done, if so. */
  finish: Finish | null;
  /** Those found so far, best first. */
  hypotheses: Hypothesis[];
}

/** Part of a sequence, read back. */
export interface SequenceUpdate {
  /** `stale` if the encoder that created the sequence did not run. */
  status: "ok" | "stale";
  tokens: number[];
  /** For each token, its logprob if its request asked for logprobs. */
  logprobs: (number | null)[];
  /** Of the whole sequence, prompt included. */
  length: number;
  finish: Finish | null;
  /** A request that resumes the sequence needs it. */
  state: SamplerState | null;
}
