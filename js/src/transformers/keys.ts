// The keys of a call that the crate's reader of a generation config does not get.

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Those of the crate's own requests. `bad_words_ids` is one, since only Python spares the end of text. */
export const OWN_KEYS = words(`
  allowed bad_words_ids banned_tokens dry_allowed_length dry_base dry_breakers dry_multiplier dry_window
  dynatemp_exponent dynatemp_range edited_logprobs final_logprobs forced_tokens frequency_penalty logit_bias
  mirostat_eta mirostat_tau order penalty_window presence_penalty seed stop_sequences thinking_budget thinking_end
  thinking_start top_a top_logprobs top_n_sigma xtc_probability xtc_threshold`);

/** They are acted on in this folder. */
export const HANDLED_KEYS = words(`
  guidance_scale max_length max_new_tokens min_length min_new_tokens num_beams on_sample streamer tokenizer`);

/** A pipeline, a processor or Whisper has acted on these, and passes them on. */
export const SPENT_KEYS = words(`
  chunk_length_s cols force_full_sequences generation_kwargs num_frames original_sizes reshaped_input_sizes
  return_full_text return_token_timestamps rows src_lang stride_length_s tgt_lang`);

/** They do nothing for a greedy call. */
export const DRAW_KEYS = words(`
  dynatemp_range epsilon_cutoff eta_cutoff min_p mirostat_tau temperature top_a top_h top_k top_n_sigma top_p typical_p
  xtc_probability`);

export const SEARCH_KEYS = words("early_stopping length_penalty");
