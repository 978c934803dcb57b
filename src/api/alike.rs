//! Requests that differ only in their places and their uniforms, and so can share their checks and their plan.

use super::{Mask, Request};

macro_rules! agree_in {
    ($own:ident, $other:ident: $($field:ident),*; but not $($free:ident),*) => {{
        let Request { $($field,)* $($free: _),* } = $own;
        $(*$field == $other.$field)&&*
    }};
}

impl Request {
    /// Which of the fields that may differ it has.
    fn outline(&self) -> [bool; 6] {
        let has_mask_row = matches!(self.mask, Some(Mask::Row(_)));
        let has_sequence = self.sequence.is_some();
        [
            self.guidance_row.is_some(),
            self.mask.is_some(),
            has_mask_row,
            self.uniform.is_some(),
            self.seed.is_some(),
            has_sequence,
        ]
    }

    /// Whether it is one job, with no list or coin of its own.
    pub(crate) fn can_share(&self) -> bool {
        let has_lists = !self.prompt.is_empty() || !self.output.is_empty() || matches!(self.mask, Some(Mask::Words(_)));
        !has_lists && self.draft.is_none() && self.beams == 0
    }

    pub(crate) fn is_alike(&self, other: &Self) -> bool {
        agree_in!(self, other: temperature, guidance_scale, logit_bias, sequence_bias, bad_words_ids, repetition_penalty, frequency_penalty, presence_penalty, penalty_window, dry_multiplier, dry_base, dry_allowed_length, dry_window, dry_breakers, no_repeat_ngram_size, banned_tokens, timestamp_begin, timestamp_eot, max_initial_timestamp, forced_tokens, thinking_budget, thinking_start, thinking_end, order, temperature_last, dynatemp_range, dynatemp_exponent, top_n_sigma, top_h, top_k, keep_ties, top_p, min_p, top_a, typical_p, epsilon_cutoff, eta_cutoff, xtc_probability, xtc_threshold, mirostat_tau, mirostat_eta, mirostat_mu, xtc_uniforms, drafting, prompt, output, stop_tokens, stop_sequences, min_tokens, max_tokens, top_logprobs, final_logprobs, edited_logprobs, score, draft, beams, search, length_penalty, early_stopping, renormalize, beam_masks; but not row, slot, guidance_row, mask, uniform, seed, stream, step, sequence, auto_step)
            && self.outline() == other.outline()
    }
}
