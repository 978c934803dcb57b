//! What a request's fields come to, for validation, the stages and the reference alike.

use super::{Draft, Finish, Lists, Mask, MaskPart, Request};

/// What a request's logprobs are those of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogprobsOf {
    /// The model's logits.
    Raw,
    /// The logits after every edit, and before the temperature and the filters.
    Edited,
    /// The final distribution.
    Final,
}

impl Request {
    pub(crate) fn is_greedy(&self) -> bool {
        self.temperature == 0.0 && self.dynatemp_range == 0.0
    }

    /// The lowest and the highest that a dynamic temperature can be.
    pub(crate) fn temperature_bounds(&self) -> (f32, f32) {
        ((self.temperature - self.dynatemp_range).max(0.0), (self.temperature + self.dynatemp_range).min(f32::MAX))
    }

    pub(crate) fn only_scores(&self) -> bool {
        let can_draw = self.seed.is_some() || self.uniform.is_some() || self.is_greedy();
        let needs_token = self.sequence.is_some() || self.top_logprobs.is_some() || self.carries_state();
        self.score.is_some() && !can_draw && !needs_token
    }

    /// Whether XTC applies at some steps and not at others.
    pub(crate) fn tosses(&self) -> bool {
        self.xtc_probability > 0.0 && self.xtc_probability < 1.0
    }

    /// Whether its token is a draft.
    pub(crate) fn is_drafter(&self) -> bool {
        self.drafting.is_some() && self.draft.is_none()
    }

    pub(crate) fn score_count(&self) -> u32 {
        self.score.as_ref().map_or(0, |scored| scored.0.count())
    }

    /// How many of the latest tokens the three penalties look at.
    pub(crate) fn penalty_reach(&self) -> u32 {
        let is_on = self.repetition_penalty != 1.0 || self.frequency_penalty != 0.0 || self.presence_penalty != 0.0;
        if is_on { self.penalty_window.unwrap_or(u32::MAX) } else { 0 }
    }

    pub(crate) fn dry_reach(&self) -> u32 {
        if self.dry_multiplier > 0.0 { self.dry_window.unwrap_or(u32::MAX) } else { 0 }
    }

    /// How many of the latest tokens the biases, the penalties and the n-gram ban look at.
    pub(crate) fn edit_reach(&self) -> u32 {
        let patterns = self.sequence_bias.iter().map(|(ids, _)| ids).chain(&self.bad_words_ids);
        let longest = patterns.map(|ids| ids.len() as u32 - 1).max().unwrap_or(0);
        let ngrams = if self.no_repeat_ngram_size > 0 { u32::MAX } else { 0 };
        longest.max(ngrams).max(self.penalty_reach()).max(self.dry_reach())
    }

    /// Its patterns, stop sequences, forced and banned tokens and thinking markers.
    pub(crate) fn id_lists(&self) -> impl Iterator<Item = &Vec<u32>> {
        let biased = self.sequence_bias.iter().map(|(ids, _)| ids);
        let by_position = self.forced_tokens.iter().chain(&self.banned_tokens).map(|(_, tokens)| tokens);
        let markers = [&self.thinking_start, &self.thinking_end];
        biased.chain(&self.bad_words_ids).chain(&self.stop_sequences).chain(by_position).chain(markers)
    }

    /// The unconditional row and the scale, unless guidance is off. A subnormal scale counts as zero.
    pub(crate) fn guidance(&self) -> Option<(u32, f32)> {
        let scale = self.guidance_scale.filter(|&scale| scale != 1.0)?;
        Some((self.guidance_row?, if scale.is_subnormal() { 0.0 } else { scale }))
    }

    /// Whether it has a rule that comes after every other edit.
    pub(crate) fn overrules(&self) -> bool {
        !self.forced_tokens.is_empty() || self.thinking_budget.is_some() || self.timestamp_begin.is_some()
    }

    /// The output's first token lies before this id.
    pub(crate) fn initial_timestamps_end(&self, vocab: u32) -> u32 {
        let latest =
            self.timestamp_begin.zip(self.max_initial_timestamp).map(|(begin, most)| begin.saturating_add(most));
        latest.unwrap_or(vocab).min(vocab - 1) + 1
    }

    pub(crate) fn reported_logits(&self) -> LogprobsOf {
        match (self.final_logprobs, self.edited_logprobs) {
            (true, _) => LogprobsOf::Final,
            (_, true) => LogprobsOf::Edited,
            _ => LogprobsOf::Raw,
        }
    }

    /// As much of the prompt and of the output as some rule looks at.
    pub(crate) fn history_in_reach<'a>(&self, lists: Lists<'a>) -> [&'a [u32]; 2] {
        let last = |tokens: &'a [u32], count: usize| &tokens[tokens.len().saturating_sub(count)..];
        let reads_all = self.thinking_budget.is_some() || self.timestamp_begin.is_some();
        let reach = if reads_all { u32::MAX } else { self.edit_reach().max(1) };
        let reach = self.stop_sequences.iter().map(Vec::len).fold(reach as usize, usize::max);
        let output = last(lists.output, reach);
        [last(lists.prompt, reach - output.len()), output]
    }

    /// DRY's power stops where it would overflow an f32.
    pub(crate) fn dry_most_exponent(&self) -> u32 {
        const LN_MAX: f64 = 88.722_839_1;
        if self.dry_base > 1.0 { (LN_MAX / f64::from(self.dry_base).ln()).min(1024.0) as u32 } else { 0 }
    }

    /// It may be infinite.
    pub(crate) fn dry_penalty(&self, exponent: u32) -> f32 {
        (f64::from(self.dry_multiplier) * f64::from(self.dry_base).powi(exponent as i32)) as f32
    }

    pub(crate) fn draft_count(&self) -> u32 {
        self.draft.as_ref().map_or(0, |draft| draft.tokens.count())
    }

    pub(crate) fn tree(&self) -> Option<&Draft> {
        self.draft.as_ref().filter(|draft| !draft.parents.is_empty())
    }

    /// The rows that it reads after `row`: one for each draft, or for each beam but the first.
    pub(crate) fn more_rows(&self) -> u32 {
        self.draft_count().max(self.beams.saturating_sub(1))
    }

    /// How many drafts lead to this position.
    pub(crate) fn depth_at(&self, position: u32) -> u32 {
        self.tree().map_or(position.min(self.draft_count()), |tree| tree.path_back(position).count() as u32)
    }

    /// Empty, or one for each of its rows.
    pub(crate) fn masks_by_row(&self) -> &[Mask] {
        self.draft.as_ref().map_or(&self.beam_masks, |draft| &draft.masks)
    }

    pub(crate) fn masks_at(&self, position: u32) -> impl Iterator<Item = MaskPart<'_>> {
        self.mask.iter().chain(self.masks_by_row().get(position as usize)).flat_map(Mask::parts)
    }

    /// Whether `min_tokens` bans some token after so long an output.
    pub(crate) fn bans_early(&self, output_length: usize) -> bool {
        output_length < self.min_tokens as usize && self.early_banned().next().is_some()
    }

    pub(crate) fn early_banned(&self) -> impl Iterator<Item = u32> + Clone {
        self.stop_tokens.iter().chain(&self.early_bans).copied()
    }

    /// Why its stop rules allow no token after an output of this length, if so. `end` is as much of it as they read.
    pub(crate) fn finish_after(&self, end: &[u32], length: usize) -> Option<Finish> {
        let ends_sequence =
            length > self.min_tokens as usize && self.stop_sequences.iter().any(|ids| end.ends_with(ids));
        if ends_sequence || end.last().is_some_and(|token| self.stop_tokens.contains(token)) {
            return Some(Finish::Stop);
        }
        self.max_tokens.filter(|&most| length >= most as usize).map(|_| Finish::Length)
    }
}
