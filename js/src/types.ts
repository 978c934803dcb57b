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

export type Stage =
  | "temperature"
  | "topNSigma"
  | "topH"
  | "topK"
  | "topP"
  | "minP"
  | "topA"
  | "typicalP"
  | "epsilonCutoff"
  | "etaCutoff"
  | "xtc";

export type Engine = "transformers" | "llama.cpp" | "vllm" | "openai" | "ollama" | "sglang";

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

/** A storage buffer, and a byte offset in it that is a multiple of 4. */
export interface Place {
  buffer: GPUBuffer;
  offset?: number;
}

/** The other buffers of a batch. */
export interface BatchOptions {
  /**
   * Takes one `u32` for each request. If any has drafts, two more arrays follow: how many tokens each
   * emitted, and the tokens themselves, in rows one longer than the longest draft. With a tree, a last
   * array gives the row of logits that each of those was drawn from.
   */
  tokens?: Place;
  /** Gives `tokens` those three arrays at these sizes, whatever a step holds. */
  tokenLayout?: { slots: number; mostDrafts: number };
  /** What a request without a token writes there. The default is 0. */
  fallbackToken?: number;
  /**
   * Takes f32 values for each request: a row of them, or the top k and then their ids. Unless `tokens`
   * is given too, nothing is drawn, and the likeliest token stands in for the drawn one in `logprobs`.
   */
  output?: Place & { of: "scaledLogits" | "softmax" | "maskedLogits" | "probabilities" | { sortedTopK: number } };
  masks?: Place & { wordsPerMask: number };
  /** The draft model's logits, or the distributions that its drafts were drawn from. */
  draftRows?: { buffer: GPUBuffer; layout: Layout; areProbabilities?: boolean };
  draftTokens?: Place;
  scoredTokens?: Place;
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
  /** The accepted drafts that come before `token`. */
  accepted: Sample[];
  /** For a tree of drafts, which of its tokens those are. */
  path: number[];
}

/** Results on their way to the host. */
export interface Readback<T> {
  /** Call it only once the encoder has been submitted. It also recycles the encoder's buffers. */
  read(): Promise<T>;
}
