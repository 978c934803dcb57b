import type { Breakers } from "./breakers.js";
import type { Sequence } from "./sequences.js";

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
  "temperature" | "topNSigma" | "topK" | "topP" | "minP" | "typicalP" | "epsilonCutoff" | "etaCutoff" | "xtc";

export type Engine = "transformers" | "llama.cpp" | "vllm" | "openai";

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

/** One token to draw. The fields stand in the order in which they apply, and all start out off. */
export interface Request {
  /** The row of logits. The default is the request's own index in the batch. */
  row?: number;
  /** Where in the token buffer its token goes, if not at that index. */
  slot?: number;

  /** Only these tokens may be drawn. */
  allowed?: Ids;
  /** The same, as a grammar engine packs it. */
  mask?: Mask;
  /** Added to these tokens' logits. `-Infinity` bans a token. */
  logitBias?: Readonly<Record<number, number>> | ReadonlyMap<number, number> | readonly (readonly [number, number])[];
  /** If the history ends with all but the last id of an entry, its value is added to that last token. */
  sequenceBias?: readonly (readonly [Ids, number])[];
  /** As `sequenceBias`, but the last id is banned. */
  badWordsIds?: readonly Ids[];
  /** For each distinct token of the history, divides a positive logit and multiplies any other. */
  repetitionPenalty?: number;
  /** Subtracted once for each time that a token was output. */
  frequencyPenalty?: number;
  /** Subtracted if a token was output at all. */
  presencePenalty?: number;
  /** Limits those three to this many of the latest tokens. */
  penaltyWindow?: number;
  /** DRY subtracts multiplier × base^(length − allowed) from a token that would extend a repetition. */
  dryMultiplier?: number;
  /** The default is 1.75. */
  dryBase?: number;
  /** The shortest repetition that DRY penalises. The default is 2. */
  dryAllowedLength?: number;
  dryWindow?: number;
  /** No repetition reaches back past one of these. Make a large set once, with `Sampler.createBreakers`. */
  dryBreakers?: Breakers | readonly Ids[];
  /** Bans each token that would complete an n-gram which the history holds. */
  noRepeatNgramSize?: number;

  /** The order of the temperature and the filters, or an engine whose order and way with ties to take. */
  order?: Engine | readonly Stage[];
  /** Divides the logits. 0 is greedy. */
  temperature?: number;
  /** Moves the temperature to the end of the default order. */
  temperatureLast?: boolean;
  /** Lets the temperature move this far either way, with the entropy. */
  dynatempRange?: number;
  dynatempExponent?: number;
  /** Keeps the logits within this many standard deviations of the highest. */
  topNSigma?: number;
  /** Keeps this many of the likeliest tokens. */
  topK?: number;
  /** Top-k also keeps every token that equals the k-th. */
  keepTies?: boolean;
  /** Keeps the fewest likeliest tokens whose probability reaches this. */
  topP?: number;
  /** Keeps the tokens at least this likely, relative to the likeliest. */
  minP?: number;
  /** Keeps the tokens whose surprise is nearest the entropy, up to this probability. */
  typicalP?: number;
  /** Drops the tokens less likely than this. */
  epsilonCutoff?: number;
  /** Drops those under min(eta, sqrt(eta) exp(-entropy)). */
  etaCutoff?: number;
  /** How often to drop all but the last of the tokens that reach `xtcThreshold`. */
  xtcProbability?: number;
  /** The default is 0.1. */
  xtcThreshold?: number;
  /** Turns on mirostat 2, with this target surprise in bits. */
  mirostatTau?: number;
  mirostatEta?: number;
  /** What the last sample reported. A sequence carries its own. */
  mirostatMu?: number;

  /** With `step`, it makes the draw repeatable. Without it or a `uniform`, the draw is random. */
  seed?: number | bigint;
  /** Your counter: one seed gives the same uniform until this changes. */
  step?: number | bigint;
  /** The draw's uniform, in [0, 1). */
  uniform?: number;
  /** The uniforms that decide whether XTC applies: one, and one more for each draft. */
  xtcUniforms?: readonly number[];

  /** It may hold ids outside the vocabulary. */
  prompt?: Ids;
  /** The tokens generated so far. */
  output?: Ids;
  /** A history on the GPU, in place of those two. The drawn token extends it. */
  sequence?: Sequence;
  stopTokens?: Ids;
  stopSequences?: readonly Ids[];
  /** Nothing stops the output before it is this long. */
  minTokens?: number;
  maxTokens?: number;

  /** Asks for the drawn token's logprob and rank, and for this many of the top logprobs. */
  topLogprobs?: number;
  /** Takes them from the final distribution, not from the raw logits. */
  finalLogprobs?: boolean;
  /** Asks for the logprobs and ranks of these tokens. Unless it is greedy or has a seed, it then draws nothing. */
  score?: Ids | IdsInBuffer;

  /** Tokens to verify before the draw. With n of them the request reads n + 1 rows. It needs a `seed`. */
  draftTokens?: Ids | IdsInBuffer;
  /** The first of their n rows among the batch's `draftRows`. Without it each has probability 1. */
  draftRow?: number;
  /** The n uniforms that accept them, in place of the seed's. */
  draftUniforms?: readonly number[];
  /** A mask for each of the n + 1 positions. */
  draftMasks?: readonly Mask[];
  /** Marks this as the draft model's draw for that position. It shares its verifier's seed and step. */
  drafting?: number;
}

/** A storage buffer, and a byte offset in it that is a multiple of 4. */
export interface Place {
  buffer: GPUBuffer;
  offset?: number;
}

/** The other buffers of a batch. */
export interface BatchOptions {
  /**
   * Takes one `u32` for each request. If any has drafts, two more arrays follow: how many tokens each
   * emitted, and the tokens themselves, in rows one longer than the longest draft.
   */
  tokens?: Place;
  /** Gives `tokens` those three arrays at these sizes, whatever a step holds. */
  tokenLayout?: { slots: number; mostDrafts: number };
  /** What a request without a token writes there. The default is 0. */
  fallbackToken?: number;
  /** In place of tokens, f32 values for each request: a row of them, or the top k and then their ids. */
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
}

/** Results on their way to the host. */
export interface Readback<T> {
  /** Call it only once the encoder has been submitted. It also recycles the encoder's buffers. */
  read(): Promise<T>;
}
