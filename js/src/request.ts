import type { Breakers } from "./breakers.js";
import type { Search, Sequence } from "./pooled.js";
import type { Engine, Ids, IdsInBuffer, Mask, Stage } from "./types.js";

/** What changes a row before the temperature and the filters, in the order in which it applies. */
export interface Edits {
  /** The unconditional row u. Before every edit, the request's own row c becomes u + `guidanceScale` × (c − u). */
  guidanceRow?: number;
  guidanceScale?: number;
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
  /** Each entry bans its tokens while the output is that long. */
  bannedTokens?: readonly (readonly [number, number | Ids])[];
  /** Turns on Whisper's rules for timestamps, which are the ids from this one on. */
  timestampBegin?: number;
  /** The end of text. The ids below it are text. */
  timestampEot?: number;
  maxInitialTimestamp?: number;
  /** Each entry forces its token, or one of its tokens, while the output is that long. */
  forcedTokens?: readonly (readonly [number, number | Ids])[];
  /** `thinkingEnd` is forced once this many tokens follow an open `thinkingStart`. */
  thinkingBudget?: number;
  thinkingStart?: Ids;
  thinkingEnd?: Ids;
}

/** One token to draw. The fields stand in the order in which they apply, and all start out off. */
export interface Request<Pool = unknown> extends Edits {
  /** The row of logits. The default is the request's own index in the batch, where a search counts once for each beam. */
  row?: number;
  /** Where in the token buffer its token goes, if not at that index. */
  slot?: number;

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
  /** Of the 100 likeliest tokens, keeps those that make up at most this share of their entropy. */
  topH?: number;
  /** Keeps this many of the likeliest tokens. */
  topK?: number;
  /** Top-k also keeps every token that equals the k-th. */
  keepTies?: boolean;
  /** Keeps the fewest likeliest tokens whose probability reaches this. */
  topP?: number;
  /** Keeps the tokens at least this likely, relative to the likeliest. */
  minP?: number;
  /** Keeps the tokens whose probability reaches this times the square of the highest. */
  topA?: number;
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
  /** One seed draws independently in each stream. Give one to each row that shares the seed in a step. */
  stream?: number;
  /** One seed gives the same uniform until the step changes. */
  step?: number | bigint;
  /** Adds the steps taken so far to `step`: those that the `sequence` has counted, or the length of `output`. */
  autoStep?: boolean;
  /** The draw's uniform, in [0, 1). */
  uniform?: number;
  /** The uniforms that decide whether XTC applies: one, and one more for each draft. */
  xtcUniforms?: readonly number[];

  /** It may hold ids outside the vocabulary. */
  prompt?: Ids;
  /** The tokens generated so far. */
  output?: Ids;
  /** A history in a pool, in place of those two. The drawn token extends it. */
  sequence?: Sequence<Pool>;
  stopTokens?: Ids;
  stopSequences?: readonly Ids[];
  /** Nothing stops the output before it is this long. */
  minTokens?: number;
  maxTokens?: number;

  /** Asks for the drawn token's logprob and rank, and for this many of the top logprobs. */
  topLogprobs?: number;
  /** Takes them from the final distribution, not from the raw logits. */
  finalLogprobs?: boolean;
  /** Takes them from the logits after every edit, and before the temperature and the filters. */
  editedLogprobs?: boolean;
  /** Asks for the logprobs and ranks of these tokens. Unless it is greedy or has a seed, it then draws nothing. */
  score?: Ids | IdsInBuffer;

  /** Tokens to verify before the draw. With n of them the request reads n + 1 rows. It needs a `seed`. */
  draftTokens?: Ids | IdsInBuffer;
  /** Makes them a tree: for each, the earlier one that it follows, or -1. Row i + 1 is then the one after token i. */
  draftParents?: readonly number[];
  /** The first of their n rows among the batch's `draftRows`. Without it each has probability 1. */
  draftRow?: number;
  /** The n uniforms that accept them, in place of the seed's. */
  draftUniforms?: readonly number[];
  /** A mask for each of the n + 1 positions. */
  draftMasks?: readonly Mask[];
  /** Marks this as the draft model's draw for that position. It shares its verifier's seed and step. */
  drafting?: number;

  /** The beam search to advance, which reads a row for each beam. It needs `maxTokens`, and takes no filter. */
  search?: Search<Pool>;
  /** The default is that of the `search`. */
  beams?: number;
  /** A hypothesis's score is over its length to this power. The default is 1. */
  lengthPenalty?: number;
  /**
   * When a search that has all its hypotheses is done: at once (`true`), or when its best live beam
   * would not beat the worst of them now (`false`, the default) or at any length (`"never"`).
   */
  earlyStopping?: boolean | "never";
  /** Takes a second log-softmax of each beam's row, after the edits. */
  renormalize?: boolean;
  /** A mask for each beam. */
  beamMasks?: readonly Mask[];
}
