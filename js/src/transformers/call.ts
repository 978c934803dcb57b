// What one call of `generate` asks for. The crate's reader gives most keys their meaning.

import { invalid, SamplerError, whole } from "../errors.js";
import type { Request } from "../request.js";
import { Config } from "../settings/config.js";
import {
  type Criteria,
  type GenerateOptions,
  type GenerationConfig,
  isTensor,
  library,
  type Model,
  type Processor,
} from "./library.js";

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Keys of the crate's own requests. `bad_words_ids` is one, since only Python spares the end of text. */
const OWN_KEYS = words(`
  allowed bad_words_ids banned_tokens dry_allowed_length dry_base dry_breakers dry_multiplier dry_window
  dynatemp_exponent dynatemp_range edited_logprobs final_logprobs forced_tokens frequency_penalty logit_bias
  mirostat_eta mirostat_tau order penalty_window presence_penalty seed stop_sequences thinking_budget thinking_end
  thinking_start top_a top_logprobs top_n_sigma xtc_probability xtc_threshold`);

/** They are acted on in this folder, or come from a pipeline or a processor and do not concern sampling. */
const HANDLED_KEYS = words(`
  max_length max_new_tokens min_length min_new_tokens on_sample stop_strings streamer tokenizer
  chunk_length_s cols force_full_sequences generation_kwargs num_frames original_sizes reshaped_input_sizes
  return_token_timestamps rows stride_length_s`);

/** They do nothing for a greedy call. */
const DRAW_KEYS = words(`
  dynatemp_range epsilon_cutoff eta_cutoff min_p mirostat_tau temperature top_a top_h top_k top_n_sigma top_p typical_p
  xtc_probability`);

/** Lists in which an id past the logits is no mistake: some models have a second, smaller head. */
const ID_LISTS = ["eos_token_id", "suppress_tokens", "begin_suppress_tokens"];

const MOST_BEAMS = 16;

export class Call {
  readonly model: Model;
  readonly options: GenerateOptions;
  /** The library's defaults, the model's config and the caller's, as the library merges them. */
  readonly config: GenerationConfig;
  readonly beams: number;
  readonly returnedSequences: number;
  /** Whisper's own are left out, since the requests have its rules. */
  readonly processors: Processor[];
  /** The inputs of the model and the settings, whether or not the library knows them. */
  readonly keywords: Record<string, unknown>;
  /** What follows a row that has ended. */
  readonly padding: bigint;
  readonly #deadline: number;

  constructor(model: Model, options: GenerateOptions) {
    const arguments_ = ["inputs", "generation_config", "logits_processor", "stopping_criteria"];
    this.model = model;
    this.options = options;
    this.keywords = Object.fromEntries(Object.entries(options).filter(([key]) => !arguments_.includes(key)));
    this.config = model._prepare_generation_config(options.generation_config ?? null, this.keywords);
    this.beams = Math.max(whole("num_beams", this.config.num_beams ?? 1, MOST_BEAMS), 1);
    this.returnedSequences = Math.max(whole("num_return_sequences", this.config.num_return_sequences ?? 1), 1);
    this.processors = [...(options.logits_processor ?? [])].filter((own) => !this.#isWhispersRule(own));
    this.padding = BigInt((this.config.pad_token_id as number | null) ?? [this.config.eos_token_id].flat()[0] ?? 0);
    this.#deadline = performance.now() + 1000 * this.#number("max_time", Infinity);
  }

  get isOutOfTime(): boolean {
    return performance.now() > this.#deadline;
  }

  /** It rejects what cannot be done, so it goes before the model's first step. */
  async check(): Promise<Config> {
    const settings = await this.#read(Infinity);
    const { beams, returnedSequences, config, options } = this;
    if (beams > 1) {
      refuseIf(this.processors.length > 0, "logits_processor", "beside num_beams");
      refuseIf(!settings.stopStrings().isEmpty, "stop_strings", "beside num_beams: give their ids as stop_sequences");
      refuseIf(config.output_attentions && config.return_dict_in_generate, "output_attentions", "beside num_beams");
      refuseIf(options.past_key_values, "past_key_values", "beside num_beams");
    }
    refuseIf(beams > 1 && config.do_sample, "do_sample", "beside num_beams: set it to false");
    if (returnedSequences > 1) {
      refuseIf(options.past_key_values, "past_key_values", "beside num_return_sequences");
      if (returnedSequences > beams && (beams > 1 || !config.do_sample))
        throw invalid("num_return_sequences", returnedSequences, `at most num_beams, ${beams}, unless it samples`);
    }
    if (options.on_sample != null && typeof options.on_sample !== "function")
      throw invalid("on_sample", options.on_sample, "a function");
    [...settings.warnings, ...this.#idleKeys()].forEach((warning) => warnOnce(this.model, warning));
    return settings;
  }

  /** What every row's request starts from. */
  async request(vocab: number, prompt: Uint32Array): Promise<Request> {
    const own = Object.entries(this.#merged()).filter(([key]) => OWN_KEYS.includes(key));
    const isGuided = this.#number("guidance_scale", 1) !== 1;
    const least = Math.max(this.#number("min_new_tokens", 0), this.#number("min_length", 0) - prompt.length, 0);
    const room = this.#number("max_length", Infinity) - prompt.length;
    // The library's own loop takes a step before it looks at the length.
    const most = Math.max(this.#number("max_new_tokens", room), 1);
    const count = (tokens: number): number => Math.min(Math.ceil(tokens), 2 ** 32 - 1);
    return (await this.#read(vocab)).request(vocab, {
      ...Object.fromEntries(own),
      prompt,
      minTokens: count(least),
      maxTokens: count(most),
      beams: this.beams > 1 ? this.beams : undefined,
      guidanceRow: isGuided ? 1 : undefined,
    });
  }

  /** The caller's stopping criteria, without the library's for the length and the end of text. */
  stoppingCriteria(): Criteria {
    return this.model._get_stopping_criteria({ max_length: null, eos_token_id: null }, this.options.stopping_criteria);
  }

  #merged(): Record<string, unknown> {
    const isSetting = ([key, value]: [string, unknown]): boolean =>
      value !== undefined && !isTensor(value) && !this.model.forward_params.includes(key);
    return { ...this.config, ...Object.fromEntries(Object.entries(this.keywords).filter(isSetting)) };
  }

  #read(vocab: number): Promise<Config> {
    const isForReader = (key: string): boolean =>
      key === "stop_strings" || ![...OWN_KEYS, ...HANDLED_KEYS].includes(key);
    const entries = Object.entries(this.#merged()).filter(([key]) => isForReader(key));
    // JSON would drop a function, and it would get no warning.
    const file = Object.fromEntries(entries.map(([key, value]) => [key, typeof value === "function" ? "code" : value]));
    for (const key of ID_LISTS) file[key] &&= [file[key]].flat().filter((id) => !(Number(id) >= vocab));
    // Whisper has made its prompt from the language and the task.
    if ("no_timestamps_token_id" in file) file.forced_decoder_ids = null;
    return Config.read(file, { engine: "transformers", untrusted: true, handling: ["stop_strings"] });
  }

  #idleKeys(): string[] {
    const given: Record<string, unknown> = { ...this.options.generation_config, ...this.keywords };
    const isGreedyUnasked = !this.config.do_sample && given.do_sample == null;
    const idle = DRAW_KEYS.filter((key) => isGreedyUnasked && given[key]).map((key) => `${key} needs do_sample: true`);
    return this.config.output_scores ? [...idle, "output_scores gives nothing: use top_logprobs and on_sample"] : idle;
  }

  #number(key: string, otherwise: number): number {
    const value = this.config[key] ?? otherwise;
    if (typeof value === "number" && !Number.isNaN(value)) return value;
    throw invalid(key, value, "a number");
  }

  #isWhispersRule(processor: Processor): boolean {
    const { return_timestamps, begin_suppress_tokens } = this.config;
    const kind: unknown = processor.constructor;
    if (kind === library.WhisperTimeStampLogitsProcessor) return return_timestamps === true;
    const banned = (processor as { begin_suppress_tokens?: number[] }).begin_suppress_tokens;
    return kind === library.SuppressTokensAtBeginLogitsProcessor && banned === begin_suppress_tokens;
  }
}

function refuseIf(isGiven: unknown, field: string, where: string): void {
  if (isGiven) throw new SamplerError("Unsupported", `${field} is not supported ${where}`, { field });
}

const warnings = new WeakMap<Model, Set<string>>();

function warnOnce(model: Model, warning: string): void {
  const given = warnings.get(model) ?? new Set();
  if (!given.has(warning)) console.warn(`logit-sampler: ${warning}`);
  warnings.set(model, given.add(warning));
}
