// The keys of a call that the crate's reader of a generation config does not get.

import { EDIT_KEYS, FILTER_KEYS } from "../fields.js";

const words = (text: string): string[] => text.trim().split(/\s+/);

/** A generation config has these with a meaning of its own, or the loop sets them. */
const THEIR_KEYS = words(`
  epsilon_cutoff eta_cutoff guidance_row guidance_scale min_p no_repeat_ngram_size repetition_penalty sequence_bias
  temperature top_h top_k top_p typical_p`);

/** Those of the crate's own requests. `bad_words_ids` is one, since only Python spares the end of text. */
export const OWN_KEYS = [...EDIT_KEYS, ...FILTER_KEYS]
  .filter((key) => !THEIR_KEYS.includes(key))
  .concat(words("allowed edited_logprobs final_logprobs seed stop_sequences top_logprobs"));

/** They are acted on in this folder. */
export const HANDLED_KEYS = words(`
  guidance_scale max_length max_new_tokens min_length min_new_tokens num_beams on_sample streamer tokenizer`);

/** A pipeline, a processor or Whisper has acted on these, and passes them on. */
export const SPENT_KEYS = words(`
  chunk_length_s cols force_full_sequences generation_kwargs num_frames original_sizes reshaped_input_sizes
  return_full_text return_token_timestamps rows src_lang stride_length_s tgt_lang`);

export const SEARCH_KEYS = words("early_stopping length_penalty");
