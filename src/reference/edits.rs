//! The mask, the biases, the penalties and the bans, in f32.

use std::collections::HashMap;

use super::repeats::{dry_penalties, repeating_ngrams};
use super::rules::{follow_timestamps, forced, guided};
use crate::{Mask, Request};

/// An edit that overflows stays at the largest finite value, and a subnormal counts as zero.
fn normal(value: f32) -> f32 {
    if value.is_subnormal() { 0.0 } else { value.clamp(f32::MIN, f32::MAX) }
}

/// A row under its edits. Ids outside the vocabulary are left alone.
struct Row(Vec<f32>);

impl Row {
    fn ban(&mut self, token: u32) {
        self.0.get_mut(token as usize).into_iter().for_each(|logit| *logit = f32::NEG_INFINITY);
    }

    fn change(&mut self, token: u32, edit: impl Fn(f32) -> f32) {
        if let Some(logit) = self.0.get_mut(token as usize).filter(|logit| logit.is_finite()) {
            *logit = normal(edit(normal(*logit)));
        }
    }

    fn bias(&mut self, token: u32, bias: f32) {
        if bias == f32::NEG_INFINITY { self.ban(token) } else { self.change(token, |logit| logit + normal(bias)) }
    }

    fn penalize(&mut self, request: &Request, history: &[u32]) {
        let window = request.penalty_window.map_or(usize::MAX, |window| window as usize);
        // The times that each token is in the prompt, and in the output.
        let mut counts: HashMap<u32, [u32; 2]> = HashMap::new();
        for (position, &token) in history.iter().enumerate().rev().take(window) {
            counts.entry(token).or_default()[usize::from(position >= request.whole_prompt().len())] += 1;
        }
        let repetition = request.repetition_penalty;
        let scaled = |logit: f32| if logit > 0.0 { logit / repetition } else { logit * repetition };
        for (token, [in_prompt, in_output]) in counts {
            let scales = repetition != 1.0 && (in_output > 0 || !request.repetition_skips_prompt);
            let count = in_output + if request.frequency_counts_prompt { in_prompt } else { 0 };
            if scales && !request.repetition_last {
                self.change(token, scaled);
            }
            if count > 0 {
                self.change(token, |logit| logit - normal(normal(request.frequency_penalty) * count as f32));
                self.change(token, |logit| logit - normal(request.presence_penalty));
            }
            if scales && request.repetition_last {
                self.change(token, scaled);
            }
        }
    }
}

pub fn edited(logits: &[f32], request: &Request, drafts: &[u32]) -> Vec<f32> {
    edited_leaning(logits, request, drafts, 0.0)
}

/// `lean` is that of [`follow_timestamps`].
pub fn edited_leaning(logits: &[f32], request: &Request, drafts: &[u32], lean: f64) -> Vec<f32> {
    let mut row = Row(guided(logits, request).into_owned());
    let history = [request.whole_prompt(), &request.output, drafts].concat();
    let (output, ids) = (&history[request.whole_prompt().len()..], 0..row.0.len() as u32);
    if let Some(forced) = forced(request, &history, output.len()) {
        let logit = |id: u32| if request.forced_keep_logits && forced.len() > 1 { logits[id as usize] } else { 0.0 };
        return ids.map(|id| if forced.contains(&id) { logit(id) } else { f32::NEG_INFINITY }).collect();
    }
    let mask = Mask::of_all(request.masks_at(drafts.len() as u32));
    let is_allowed = |id: u32| match &mask {
        Some(Mask::Words(words)) => words.get(id as usize / 32).is_some_and(|word| (word >> (id % 32)) & 1 == 1),
        _ => true,
    };
    ids.clone().filter(|&id| !is_allowed(id)).for_each(|id| row.ban(id));
    let allows_more_than_stops =
        ids.into_iter().any(|id| is_allowed(id) && request.early_banned().all(|banned| banned != id));
    if output.len() < request.min_tokens as usize && allows_more_than_stops {
        request.early_banned().for_each(|token| row.ban(token));
    }
    let biases = |last: bool| request.logit_bias.iter().filter(move |_| last == request.bias_last);
    biases(false).for_each(|&(token, bias)| row.bias(token, bias));

    let bad_words = request.bad_words_ids.iter().map(|ids| (ids, f32::NEG_INFINITY));
    for (ids, bias) in request.sequence_bias.iter().map(|(ids, bias)| (ids, *bias)).chain(bad_words) {
        if let Some((&token, _)) = ids.split_last().filter(|(_, before)| history.ends_with(before)) {
            row.bias(token, bias);
        }
    }
    row.penalize(request, &history);
    biases(true).for_each(|&(token, bias)| row.bias(token, bias));
    for (token, penalty) in dry_penalties(request, &history) {
        row.change(token, |logit| logit - if penalty.is_subnormal() { 0.0 } else { penalty });
    }
    repeating_ngrams(&history, request.no_repeat_ngram_size as usize).for_each(|token| row.ban(token));
    let banned = request.banned_tokens.iter().filter(|(position, _)| *position as usize == output.len());
    banned.flat_map(|(_, tokens)| tokens).for_each(|&token| row.ban(token));
    follow_timestamps(&mut row.0, request, output, lean);
    row.0
}
