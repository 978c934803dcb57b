//! Guidance, the mask, the biases, the penalties and the bans, on a copy of the row.

use std::hint::select_unpredictable;

use super::history::{History, Seen};
use super::passes::{Buffer, Level, Peaks, Row, copy_allowed, guide};
use super::repeats::for_each_match;
use super::rules;
use crate::Request;
use crate::api::{MaskPart, intersect};

/// What edits one position of a request.
#[derive(Clone, Copy)]
pub struct Edits<'a> {
    pub request: &'a Request,
    /// The unconditional row, and the scale.
    pub guidance: Option<(Row<'a>, f32)>,
    /// A token must be allowed by each.
    pub masks: [Option<&'a [u32]>; MaskPart::MOST],
    pub logit_bias: &'a [(u32, f32)],
    /// The repetition penalty scales a logit's distance from this. For a beam that makes it scale the logprob.
    pub origin: f32,
}

#[derive(Debug, Default)]
pub struct Editor {
    logits: Buffer<f32>,
    guided: Buffer<f32>,
    /// What several masks come to.
    allowed: Vec<u32>,
    marks: TokenMarks,
    peaks: Peaks,
}

impl Editor {
    pub fn new(vocab: usize) -> Self {
        let marks = Buffer::new(vocab);
        Self {
            logits: Buffer::new(vocab),
            guided: Buffer::new(vocab),
            allowed: Vec::with_capacity(vocab.div_ceil(32)),
            peaks: Peaks::new(vocab),
            marks: TokenMarks { marked: Buffer::new(marks.len()), marks, count: 0 },
        }
    }

    /// A row that no edit touches is not copied.
    pub fn edit<'a>(&'a mut self, level: Level, mut raw: Row<'a>, edits: Edits<'_>, history: &mut History) -> Row<'a> {
        let Edits { request, guidance, masks: [mut mask, more_masks @ ..], logit_bias, origin } = edits;
        if let Some(forced) = rules::forced(request, history) {
            let logits = &mut self.logits[..raw.len()];
            logits.fill(f32::NEG_INFINITY);
            let logit =
                |token: usize| if request.forced_keep_logits && forced.len() > 1 { raw.get(token) } else { 0.0 };
            forced.iter().for_each(|&token| logits[token as usize] = logit(token as usize));
            return Row::F32(logits);
        }
        if let Some((unconditional, scale)) = guidance {
            guide(level, raw, unconditional, scale, &mut self.guided);
            raw = Row::F32(&self.guided[..raw.len()]);
        }
        if let (Some(first), Some(_)) = (mask, more_masks[0]) {
            self.allowed.clear();
            self.allowed.extend(first.iter().take(raw.len().div_ceil(32)));
            more_masks.into_iter().flatten().for_each(|words| intersect(&mut self.allowed, words));
            mask = Some(&self.allowed);
        }
        let banned = request.banned_tokens.iter().find(|(position, _)| *position as usize == history.output_length());
        let bans_stops = request.bans_early(history.output_length());
        let reads_history = request.edit_reach() > 0 && !history.tokens().is_empty();
        let has_biases = logit_bias.len() + request.sequence_bias.len() + request.bad_words_ids.len() > 0;
        let bans = mask.is_some() || bans_stops || banned.is_some() || request.timestamp_begin.is_some();
        if !bans && !reads_history && !has_biases {
            return raw;
        }

        copy_allowed(level, raw, mask, &mut self.logits);
        let (mut row, marks) = (Edited(&mut self.logits[..raw.len()]), &mut self.marks);
        if bans_stops && allows_more_than_stops(request, mask, raw.len() as u32) {
            request.early_banned().for_each(|token| row.ban(token));
        }
        let (early_biases, late_biases) = logit_bias.split_at(if request.bias_last { 0 } else { logit_bias.len() });
        early_biases.iter().for_each(|&(token, bias)| row.bias(token, bias));
        row.bias_sequences(request, history.tokens());
        row.penalize(request, origin, history, marks);
        late_biases.iter().for_each(|&(token, bias)| row.bias(token, bias));
        row.penalize_repeats(request, history.tokens(), marks);
        history.for_each_repeating(request.no_repeat_ngram_size as usize, |token| row.ban(token));
        banned.iter().flat_map(|(_, tokens)| tokens).for_each(|&token| row.ban(token));
        rules::follow_timestamps(level, request, history, row.0, &mut self.peaks);
        Row::F32(row.0)
    }

    /// The row with -inf for each NaN, as raw logprobs take it.
    pub fn without_nans(&mut self, level: Level, raw: Row<'_>) -> Row<'_> {
        copy_allowed(level, raw, None, &mut self.logits);
        let logits = &mut self.logits[..raw.len()];
        logits.iter_mut().for_each(|logit| *logit = if logit.is_nan() { f32::NEG_INFINITY } else { *logit });
        Row::F32(logits)
    }
}

fn allows_more_than_stops(request: &Request, mask: Option<&[u32]>, vocab: u32) -> bool {
    let word = |index: u32| mask.map_or(u32::MAX, |words| words.get(index as usize).copied().unwrap_or(0));
    let in_some_word =
        (0..vocab.div_ceil(32)).filter(|&index| word(index) != 0).flat_map(|index| 32 * index..32 * index + 32);
    in_some_word
        .into_iter()
        .any(|id| id < vocab && (word(id / 32) >> (id % 32)) & 1 == 1 && request.early_banned().all(|own| own != id))
}

/// Ids outside the vocabulary are left alone.
struct Edited<'a>(&'a mut [f32]);

/// As on a GPU, a subnormal counts as zero.
fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0.0 } else { value }
}

fn finite(value: f32) -> f32 {
    flushed(value).clamp(f32::MIN, f32::MAX)
}

impl Edited<'_> {
    fn ban(&mut self, token: u32) {
        if let Some(logit) = self.0.get_mut(token as usize) {
            *logit = f32::NEG_INFINITY;
        }
    }

    fn change(&mut self, token: u32, edit: impl FnOnce(f32) -> f32) {
        if let Some(logit) = self.0.get_mut(token as usize).filter(|logit| logit.is_finite()) {
            *logit = finite(edit(flushed(*logit)));
        }
    }

    fn bias(&mut self, token: u32, bias: f32) {
        if bias == f32::NEG_INFINITY { self.ban(token) } else { self.change(token, |logit| logit + flushed(bias)) }
    }

    fn bias_sequences(&mut self, request: &Request, history: &[u32]) {
        let bans = request.bad_words_ids.iter().map(|ids| (ids, f32::NEG_INFINITY));
        for (ids, bias) in request.sequence_bias.iter().map(|(ids, bias)| (ids, *bias)).chain(bans) {
            let (before, last) = ids.split_at(ids.len() - 1);
            if history.ends_with(before) {
                self.bias(last[0], bias);
            }
        }
    }

    fn penalize(&mut self, request: &Request, origin: f32, history: &mut History, marks: &mut TokenMarks) {
        let reach = request.penalty_reach() as usize;
        if reach == 0 {
            return;
        }
        if let Some(seen) = history.seen_in_last(reach) {
            let counted = |seen: &Seen| if request.frequency_counts_prompt { seen.times } else { seen.times_output };
            let seen = seen.iter().map(|seen| (seen.token, counted(seen), seen.times_output > 0));
            return seen
                .for_each(|(token, count, is_output)| self.penalize_token(request, origin, token, count, is_output));
        }
        // A token's mark has two flags, and above them the times that it counts.
        const SEEN: u32 = 1;
        const OUTPUT: u32 = 2;
        let first = history.tokens().len().saturating_sub(reach);
        for (position, &token) in history.tokens().iter().enumerate().skip(first) {
            let is_output = position >= history.prompt_length();
            let times = u32::from(is_output || request.frequency_counts_prompt);
            marks.change(token, |mark| (mark | SEEN | (u32::from(is_output) * OUTPUT)) + 4 * times);
        }
        marks
            .take()
            .for_each(|(token, mark)| self.penalize_token(request, origin, token, mark / 4, mark & OUTPUT != 0));
    }

    #[inline]
    fn penalize_token(&mut self, request: &Request, origin: f32, token: u32, count: u32, is_output: bool) {
        let Request { repetition_penalty, frequency_penalty, presence_penalty, repetition_last, .. } = *request;
        let scales = repetition_penalty != 1.0 && (is_output || !request.repetition_skips_prompt);
        let scaled = |logit: f32| {
            let lead = logit - origin;
            origin + select_unpredictable(lead > 0.0, lead / repetition_penalty, lead * repetition_penalty)
        };
        if scales && !repetition_last {
            self.change(token, scaled);
        }
        if count > 0 {
            let by_frequency = finite(flushed(frequency_penalty) * count as f32);
            self.change(token, |logit| finite(logit - by_frequency) - flushed(presence_penalty));
        }
        if scales && repetition_last {
            self.change(token, scaled);
        }
    }

    /// DRY.
    fn penalize_repeats(&mut self, request: &Request, history: &[u32], marks: &mut TokenMarks) {
        let window = &history[history.len().saturating_sub(request.dry_reach() as usize)..];
        if window.is_empty() {
            return;
        }
        let (allowed, breakers) = (request.dry_allowed_length, request.dry_breakers.as_ref());
        let most = (allowed + request.dry_most_exponent()) as usize;
        let most = breakers.map_or(most, |breakers| breakers.tokens_after_latest(window, most));
        // A token's mark is one more than its exponent.
        for_each_match(window, most, |token, length| {
            if let Some(exponent) = (length as u32).checked_sub(allowed) {
                marks.change(token, |mark| mark.max(exponent + 1));
            }
        });
        marks.take().for_each(|(token, mark)| {
            if !breakers.is_some_and(|breakers| breakers.holds_alone(token)) {
                self.change(token, |logit| logit - flushed(request.dry_penalty(mark - 1)));
            }
        });
    }
}

/// A number for each token, which is zero between edits.
#[derive(Debug, Default)]
struct TokenMarks {
    marks: Buffer<u32>,
    /// The first `count` are the tokens that have one.
    marked: Buffer<u32>,
    count: usize,
}

impl TokenMarks {
    /// The new mark must be above zero. An id far outside the vocabulary takes none.
    fn change(&mut self, token: u32, change: impl FnOnce(u32) -> u32) {
        if let Some(mark) = self.marks.get_mut(token as usize) {
            self.marked[self.count] = token;
            self.count += usize::from(*mark == 0);
            *mark = change(*mark);
        }
    }

    /// Each token that has a mark, with the mark, which it clears.
    fn take(&mut self) -> impl Iterator<Item = (u32, u32)> {
        let marked = self.marked[..std::mem::take(&mut self.count)].iter();
        marked.map(|&token| (token, std::mem::take(&mut self.marks[token as usize])))
    }
}
