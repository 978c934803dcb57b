// Generated from src/api/request.rs by tests/generated.rs.

import type { Breakers } from "./breakers.js";
import type { Biases, Ids, IdsInBuffer, SamplerState } from "./types.js";

export type Stage = "temperature" | "topNSigma" | "topH" | "topK" | "topP" | "minP" | "topA" | "typicalP" | "epsilonCutoff" | "etaCutoff" | "xtc";
export type Engine = "transformers" | "llama.cpp" | "vllm" | "openai" | "ollama" | "sglang";

/** The fields of a request that a file can hold too, in the order in which they apply. */
export interface Fields {
  /** The row of logits. Several requests may name one row. */
  row?: number;
  /** The unconditional row u of the same logits. Before every edit, the request's own row c becomes u + `guidanceScale` × (c − u). With drafts, both rows move on together. */
  guidanceRow?: number;
  /** Any finite value, given together with `guidanceRow`. One is off. */
  guidanceScale?: number;
  /** (token, value) pairs to add to the logits. Negative infinity bans the token. */
  logitBias?: Biases;
  /** (ids, value) pairs. If the history ends with all but the last id, the value is added to that last token. Entries add up, and a single id always applies. */
  sequenceBias?: readonly (readonly [Ids, number])[];
  /** As `sequenceBias`, but the last id is banned. */
  badWordsIds?: readonly Ids[];
  /** For each distinct token of the history, divides a positive logit and multiplies any other. The default is 1. */
  repetitionPenalty?: number;
  /** Subtracted from a logit once for each time that its token was output. */
  frequencyPenalty?: number;
  /** Subtracted from a logit if its token was output at all. */
  presencePenalty?: number;
  /** The repetition penalty sees only the output, as in SGLang. */
  repetitionSkipsPrompt?: boolean;
  /** The frequency and presence penalties count the prompt too, as in llama.cpp. */
  frequencyCountsPrompt?: boolean;
  /** The repetition penalty comes after those two, as in SGLang. */
  repetitionLast?: boolean;
  /** `logitBias` comes after the three penalties, as in SGLang. */
  biasLast?: boolean;
  /** Limits the penalties to this many of the latest tokens of prompt and output. */
  penaltyWindow?: number;
  /** DRY subtracts multiplier × base^(length − allowed) from a token that would extend a repetition of that length. Zero is off. */
  dryMultiplier?: number;
  /** DRY's base, which is at least 1. The default is 1.75. */
  dryBase?: number;
  /** The shortest repetition that DRY penalises. The default is 2. */
  dryAllowedLength?: number;
  /** Limits DRY to this many of the latest tokens of prompt and output. */
  dryWindow?: number;
  /** No repetition reaches back past one of these. */
  dryBreakers?: Breakers | readonly Ids[];
  /** Bans each token that would complete an n-gram which the history holds. Zero is off. */
  noRepeatNgramSize?: number;
  /** (position, tokens) pairs. The tokens are banned while the output is that long. */
  bannedTokens?: readonly (readonly [number, number | Ids])[];
  /** Turns on Whisper's rules for timestamps, which are the ids from this one on. */
  timestampBegin?: number;
  /** The end of text, given together with `timestampBegin`. The ids below it are text. */
  timestampEot?: number;
  /** The first token is at most this many ids past `timestampBegin`. */
  maxInitialTimestamp?: number;
  /** Once this many tokens follow a `thinkingStart` that no `thinkingEnd` has closed, that is forced. */
  thinkingBudget?: number;
  /** The ids that open a model's thinking, in the prompt or the output. */
  thinkingStart?: Ids;
  /** The ids that close it. */
  thinkingEnd?: Ids;
  /** (position, tokens) pairs. While the output is that long, the tokens are equally likely and no other is possible, whatever the row and the edits say. */
  forcedTokens?: readonly (readonly [number, number | Ids])[];
  /** Where several tokens are forced, they keep the model's own logits, as when Whisper picks a language. */
  forcedKeepLogits?: boolean;
  /** The order of the temperature and the filters, which must list each of them that is on. */
  order?: Engine | readonly Stage[];
  /** Divides the logits. Zero is greedy: the highest logit, and among equals the lowest id. The default is 1. */
  temperature?: number;
  /** Moves the temperature to the end of the default order, so that the filters see 1. */
  temperatureLast?: boolean;
  /** Lets the temperature move this far either way: down where one token is certain, and up where all are alike. Zero is off. */
  dynatempRange?: number;
  /** The power of the normalised entropy that moves it. The default is 1. */
  dynatempExponent?: number;
  /** The entropy is normalised as if there were this many tokens, where that is more than there are. */
  dynatempTokens?: number;
  /** Keeps the logits within this many standard deviations of the highest. Zero is off. */
  topNSigma?: number;
  /** Of the 100 likeliest tokens, keeps the most whose terms of the entropy stay within this share of it. Zero is off. */
  topH?: number;
  /** Keeps this many of the likeliest tokens. Zero is off. */
  topK?: number;
  /** Top-k also keeps every token that equals the k-th, as in transformers and vLLM. So do the epsilon and eta cutoffs, where only the first token would stay. */
  keepTies?: boolean;
  /** Keeps the fewest likeliest tokens whose probability reaches this. One is off. The default is 1. */
  topP?: number;
  /** Keeps the tokens at least this likely, relative to the likeliest. Zero is off. */
  minP?: number;
  /** Keeps the tokens whose probability reaches this times the square of the highest. Zero is off. */
  topA?: number;
  /** Keeps the tokens whose surprise is nearest the entropy, up to this probability. One is off. The default is 1. */
  typicalP?: number;
  /** Drops the tokens less likely than this, but never the first. Zero is off. */
  epsilonCutoff?: number;
  /** Drops those under min(eta, sqrt(eta) exp(-entropy)), but never the first. Zero is off. */
  etaCutoff?: number;
  /** How often to drop all but the last of the tokens that reach `xtcThreshold`. Zero is off. */
  xtcProbability?: number;
  /** The probability from which XTC drops tokens. The default is 0.1. */
  xtcThreshold?: number;
  /** Top-p, min-p and typical-p keep at least this many of the tokens that reach them, and XTC does nothing if fewer would remain. */
  minKeep?: number;
  /** Turns on mirostat 2, after every other stage, with this target surprise in bits. */
  mirostatTau?: number;
  /** How fast mu follows the surprise. The default is 0.1. */
  mirostatEta?: number;
  /** Keeps the tokens at least 2^-mu likely. It starts at 2 × tau. A mu in `state`, or that of a sequence which has drawn under mirostat, goes before this. */
  mirostatMu?: number;
  /** Turns on adaptive-p in place of the plain draw. It favours the kept tokens whose probability is near an aim, and moves that so that the drawn tokens' probabilities average this. */
  adaptiveTarget?: number;
  /** How much of that average is left after each draw. The default is 0.9. */
  adaptiveDecay?: number;
  /** The draw's uniform, in [0, 1). */
  uniform?: number;
  /** The uniforms that decide whether XTC applies: one, and one more for each draft token. */
  xtcUniforms?: readonly number[];
  /** Makes the draw repeatable. */
  seed?: number | bigint;
  /** One seed gives independent uniforms in each stream. Give one to each row that shares the seed in a step, such as an audio model's codebooks or the completions of one prompt. */
  stream?: number;
  /** Your own count of the steps, in place of the history's. One seed gives independent uniforms at each step. */
  step?: number | bigint;
  /** Makes a `step` of 0 count as given. */
  fixedStep?: boolean;
  /** Adds the history's count to a given `step`. */
  autoStep?: boolean;
  /** How many draws of this step were thrown away, as when a grammar rejects one. Each attempt has uniforms of its own. */
  attempt?: number;
  /** Marks this as a draft model's draw for that position, so that it may share its seed and step with the request that verifies it. It sees the earlier drafts on its sequence, and its token joins them. Only a read of a fork shows them. */
  drafting?: number;
  /** The prompt. It may hold ids outside the vocabulary, which no rule changes. */
  prompt?: Ids;
  /** Stands for the prompt if that is empty and no pool holds the history, as a decoder's first token does. */
  startToken?: number;
  /** The tokens generated so far, for the edits and the stop rules. */
  output?: Ids;
  /** What the last sample or a read of a sequence reported, for mirostat or adaptive-p to go on from. Once a sequence has drawn under either, its own goes before this. */
  state?: SamplerState;
  /** Drawing one of these finishes the sequence. */
  stopTokens?: Ids;
  /** So does an output that ends with one of these. The prompt never counts. */
  stopSequences?: readonly Ids[];
  /** Until this many tokens have been output, stop sequences are passed over, and stop tokens are banned unless the mask allows nothing else. */
  minTokens?: number;
  /** Until then these are banned too, though they stop nothing. */
  earlyBans?: Ids;
  /** The sequence finishes once this many tokens have been output. */
  maxTokens?: number;
  /** Asks for the drawn token's logprob and rank, and for this many of the top logprobs. */
  topLogprobs?: number;
  /** Takes logprobs from the final distribution, not from the raw logits. */
  finalLogprobs?: boolean;
  /** Takes them from the logits after every edit, and before the temperature and the filters. */
  editedLogprobs?: boolean;
  /** The temperature of `editedLogprobs`. The default is 1. */
  logprobsTemperature?: number;
  /** Asks for the logprobs and ranks of these tokens, under the raw logits. */
  score?: Ids | IdsInBuffer;
  /** Searches with this many beams, in place of a draw. The request then has as many rows from `row` on, and as many slots. It needs `maxTokens`, and can have edits but no filters. Zero is off. */
  beams?: number;
  /** A hypothesis's score is divided by its length to this power. The default is 1. */
  lengthPenalty?: number;
  /** When a search that has all its hypotheses is done, as in transformers. */
  earlyStopping?: boolean | "never";
  /** Takes a second log-softmax of each beam's row, after the edits. */
  renormalize?: boolean;
}

export const EDIT_KEYS = ["guidance_row", "guidance_scale", "logit_bias", "sequence_bias", "bad_words_ids", "repetition_penalty", "frequency_penalty", "presence_penalty", "repetition_skips_prompt", "frequency_counts_prompt", "repetition_last", "bias_last", "penalty_window", "dry_multiplier", "dry_base", "dry_allowed_length", "dry_window", "dry_breakers", "no_repeat_ngram_size", "banned_tokens", "timestamp_begin", "timestamp_eot", "max_initial_timestamp", "thinking_budget", "thinking_start", "thinking_end", "forced_tokens", "forced_keep_logits"];

export const FILTER_KEYS = ["order", "temperature", "temperature_last", "dynatemp_range", "dynatemp_exponent", "dynatemp_tokens", "top_n_sigma", "top_h", "top_k", "keep_ties", "top_p", "min_p", "top_a", "typical_p", "epsilon_cutoff", "eta_cutoff", "xtc_probability", "xtc_threshold", "min_keep", "mirostat_tau", "mirostat_eta", "adaptive_target", "adaptive_decay"];

/** The filters' keys that turn something on. */
export const DRAW_KEYS = ["temperature", "dynatemp_range", "top_n_sigma", "top_h", "top_k", "top_p", "min_p", "top_a", "typical_p", "epsilon_cutoff", "eta_cutoff", "xtc_probability", "mirostat_tau", "adaptive_target"];
