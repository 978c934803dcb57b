// A call's settings as a request. The crate's reader gives most keys their meaning.

import { invalid, SamplerError } from "../errors.js";
import type { Request } from "../request.js";
import { Config } from "../settings/config.js";
import { warnOnce } from "../warnings.js";
import type { Call } from "./call.js";
import { HANDLED_KEYS, OWN_KEYS, SPENT_KEYS } from "./keys.js";

/** An id past the logits does nothing in these, and is no mistake: some models have a second, smaller head. */
const ID_LISTS = ["eos_token_id", "suppress_tokens", "begin_suppress_tokens"];

const listOf = (value: unknown): unknown[] => (Symbol.iterator in Object(value) ? [...(value as unknown[])] : [value]);

/** A class's object may be large or circular, and under these keys it only needs its warning. */
function asData(value: unknown): unknown {
  const isOfAClass = value instanceof Object && !Array.isArray(value) && value.constructor !== Object;
  return isOfAClass ? value.constructor.name : value;
}

function fileOf(call: Call, vocab: number): Record<string, unknown> {
  const { config } = call;
  const isForReader = (key: string): boolean =>
    ![OWN_KEYS, HANDLED_KEYS, SPENT_KEYS].some((keys) => keys.includes(key));
  const file = Object.fromEntries(
    Object.keys(config)
      .filter(isForReader)
      .map((key) => [key, asData(config[key])]),
  );
  for (const key of ID_LISTS) file[key] &&= listOf(config[key]).filter((id) => !isOutside(id, vocab));
  if ("no_timestamps_token_id" in file) {
    // Whisper has made its prompt from the language and the task.
    for (const key of ["forced_decoder_ids", "language", "task", "lang_to_id"]) file[key] = null;
    if (!file.return_timestamps) file.no_timestamps_token_id = null;
    // The library never applies it, and its models' files say 1, which would start every chunk by 0.02 s.
    if (call.isInherited("max_initial_timestamp_index")) file.max_initial_timestamp_index = null;
  }
  return {
    ...file,
    do_sample: !!config.do_sample,
    top_k: config.top_k ?? 0,
    guidance_scale: call.guidanceScale,
    // For the stop strings.
    min_new_tokens: count(Math.max(call.number("min_new_tokens", 0), 0)),
  };
}

const count = (tokens: number): number => Math.min(Math.ceil(tokens), 2 ** 32 - 1);

const isOutside = (id: unknown, vocab: number): boolean => Number(id) < 0 || Number(id) >= vocab;

/** It rejects what cannot be done, so it goes before the model's first step too, when the vocabulary is unknown. */
export async function readSettings(call: Call, vocab = Infinity, file = fileOf(call, vocab)): Promise<Config> {
  try {
    const settings = await Config.read(file, { engine: "transformers", untrusted: true, handling: ["stop_strings"] });
    for (const warning of settings.warnings) warnOnce(call.model, warning);
    return settings;
  } catch (error) {
    // The library ignores such a key of the model's, so its calls must not start to fail.
    const key = error instanceof SamplerError && error.code === "Unsupported" ? error.field : undefined;
    if (!key || file[key] == null || !call.isInherited(key)) throw error;
    warnOnce(call.model, `the model's ${key} is not supported, and is passed over`);
    return readSettings(call, vocab, { ...file, [key]: null });
  }
}

/** What every row's request starts from. */
export async function requestOf(call: Call, vocab: number, prompt: Uint32Array): Promise<Request> {
  const { config, beams } = call;
  const own = Object.fromEntries(OWN_KEYS.map((key) => [key, config[key]]));
  if (Array.isArray(own.bad_words_ids))
    own.bad_words_ids = own.bad_words_ids.filter((ids) => !isOutside(listOf(ids).at(-1), vocab));

  const least = Math.max(call.number("min_new_tokens", 0), call.number("min_length", 0) - prompt.length, 0);
  // The library's own loop takes a step before it looks at the length.
  const most = Math.max(call.number("max_new_tokens", call.number("max_length", Infinity) - prompt.length), 1);
  if (beams > 1 && most === Infinity) throw invalid("max_new_tokens", most, "finite beside num_beams");
  return (await readSettings(call, vocab)).request(vocab, {
    ...own,
    prompt,
    minTokens: count(least),
    maxTokens: count(most),
    beams: beams > 1 ? beams : undefined,
    // Each row's request names its own.
    guidanceRow: call.guidanceScale && 1,
  });
}
