// What one call of `generate` asks for, and what it cannot have.

import { invalid, SamplerError, whole } from "../errors.js";
import { DRAW_KEYS } from "../fields.js";
import { warnOnce } from "../warnings.js";
import { OWN_KEYS, SEARCH_KEYS } from "./keys.js";
import {
  type Criteria,
  type GenerateOptions,
  type GenerationConfig,
  isTensor,
  library,
  type Model,
  type Processor,
} from "./library.js";

const MOST_BEAMS = 16;
const ARGUMENTS = ["inputs", "generation_config", "logits_processor", "stopping_criteria"];

export function unsupported(field: string, where: string): SamplerError {
  return new SamplerError("Unsupported", `${field} is not supported ${where}`, { field });
}

export class Call {
  readonly model: Model;
  readonly options: GenerateOptions;
  /** The inputs of the model and the settings. */
  readonly keywords: Record<string, unknown>;
  /** The library's defaults and the model's config. */
  readonly defaults: GenerationConfig;
  /** Those and then the caller's settings, whether or not the library knows them. */
  readonly config: GenerationConfig;
  /** Whisper's own are left out, since the requests have its rules. */
  readonly processors: Processor[];
  readonly beams: number;
  readonly returnedSequences: number;
  readonly #deadline: number;

  constructor(model: Model, options: GenerateOptions) {
    this.model = model;
    this.options = options;
    this.keywords = Object.fromEntries(Object.entries(options).filter(([key]) => !ARGUMENTS.includes(key)));
    this.defaults = model._prepare_generation_config(null, {});
    const known = model._prepare_generation_config(options.generation_config ?? null, this.keywords);
    this.config = Object.assign(known, this.#settingsAmongKeywords());
    this.processors = [...(options.logits_processor ?? [])].filter((own) => !this.#isWhispersRule(own));
    this.beams = this.#beams();
    this.returnedSequences = this.#returnedSequences();
    this.#deadline = performance.now() + 1000 * this.number("max_time", Infinity);
    const { on_sample } = this.config;
    if (on_sample != null && typeof on_sample !== "function") throw invalid("on_sample", on_sample, "a function");
    this.#warnOfIdleKeys();
  }

  get isOutOfTime(): boolean {
    return performance.now() > this.#deadline;
  }

  /** As in the library, a lower scale is off. */
  get guidanceScale(): number | undefined {
    const scale = this.number("guidance_scale", 1);
    return scale > 1 ? scale : undefined;
  }

  /** Whether the value is only the model's. Whisper hands over the merged config, so being in that says nothing. */
  isInherited(key: string): boolean {
    return this.keywords[key] === undefined && this.config[key] === this.defaults[key];
  }

  number(key: string, otherwise: number): number {
    const value = this.config[key] ?? otherwise;
    const number = typeof value === "string" && value.trim() ? Number(value) : value;
    if (typeof number === "number" && !Number.isNaN(number)) return number;
    throw invalid(key, value, "a number");
  }

  /** The model is fed it too, so it must be one of its tokens. */
  padding(vocab: number): bigint {
    const ids = [this.config.pad_token_id, this.defaults.eos_token_id, this.config.eos_token_id].flat();
    return BigInt((ids.find((id) => typeof id === "number" && id >= 0 && id < vocab) as number | undefined) ?? 0);
  }

  /** The caller's stopping criteria, without the library's for the length and the end of text. */
  stoppingCriteria(): Criteria {
    return this.model._get_stopping_criteria({ max_length: null, eos_token_id: null }, this.options.stopping_criteria);
  }

  #settingsAmongKeywords(): object {
    const settings = Object.entries(this.keywords).filter(([key, value]) => {
      if (isTensor(value) && OWN_KEYS.includes(key)) throw invalid(key, "a tensor", "an array, as from its tolist()");
      return value !== undefined && !isTensor(value) && !this.model.forward_params.includes(key);
    });
    return Object.fromEntries(settings);
  }

  /** Beams that only the model's config asks for give way, since the library's own loop serves such a call. */
  #beams(): number {
    const { config, options } = this;
    const beams = whole("num_beams", this.number("num_beams", 1), MOST_BEAMS);
    if (beams <= 1) return 1;
    const isInherited = this.isInherited("num_beams");
    const conflicts = {
      do_sample: config.do_sample,
      logits_processor: this.processors.length > 0,
      stop_strings: [config.stop_strings ?? []].flat().length > 0,
      past_key_values: options.past_key_values,
      output_attentions: config.output_attentions && config.return_dict_in_generate,
      guidance_scale: this.guidanceScale,
      top_logprobs: config.top_logprobs != null,
      streamer: isInherited && options.streamer,
    };
    const conflict = Object.entries(conflicts).find(([, isGiven]) => isGiven)?.[0];
    if (!conflict) return beams;
    if (!isInherited) throw unsupported(conflict, "beside num_beams: turn off one of the two");
    warnOnce(this.model, `the model's num_beams of ${beams} is passed over beside ${conflict}`);
    return 1;
  }

  #returnedSequences(): number {
    const count = Math.max(whole("num_return_sequences", this.number("num_return_sequences", 1)), 1);
    if (count > this.beams && !this.config.do_sample)
      throw invalid("num_return_sequences", count, `at most num_beams, ${this.beams}, unless it samples`);
    if (count > 1 && this.options.past_key_values) throw unsupported("past_key_values", "beside num_return_sequences");
    return count;
  }

  #warnOfIdleKeys(): void {
    const { config } = this;
    const warnOf = (keys: string[], what: string): void =>
      keys
        .filter((key) => config[key] != null && !this.isInherited(key))
        .forEach((key) => warnOnce(this.model, `${key} ${what}`));
    if (!config.do_sample && this.isInherited("do_sample") && config.temperature !== 0)
      warnOf(DRAW_KEYS, "needs do_sample: true");
    if (this.beams === 1) warnOf(SEARCH_KEYS, "needs num_beams");
    if (!this.guidanceScale && config.guidance_scale !== 1) warnOf(["guidance_scale"], "does nothing below 1");
    if (!config.on_sample) warnOf(["top_logprobs"], "needs on_sample");
    if (config.output_scores) warnOf(["output_scores"], "gives nothing: use top_logprobs and on_sample");
  }

  #isWhispersRule(processor: Processor): boolean {
    const { return_timestamps, begin_suppress_tokens } = this.config;
    const kind: unknown = processor.constructor;
    if (kind === library.WhisperTimeStampLogitsProcessor) return return_timestamps === true;
    const banned = (processor as { begin_suppress_tokens?: number[] }).begin_suppress_tokens;
    return kind === library.SuppressTokensAtBeginLogitsProcessor && banned === begin_suppress_tokens;
  }
}
