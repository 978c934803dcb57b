//! Guidance, forced tokens, the thinking budget and Whisper's timestamps.

use std::borrow::Cow;

use super::filters::Ranked;
use crate::Request;

/// The request's own row, without the unconditional one that follows it under guidance.
pub fn own_row<'a>(logits: &'a [f32], request: &Request) -> &'a [f32] {
    &logits[..logits.len() / if request.guidance_row.is_some() { 2 } else { 1 }]
}

pub fn guided<'a>(logits: &'a [f32], request: &Request) -> Cow<'a, [f32]> {
    let own = own_row(logits, request);
    let Some((_, scale)) = request.guidance() else { return own.into() };
    let guide = |(&c, &u): (&f32, &f32)| {
        let in_f32 = u + scale * (c - u);
        match () {
            _ if u.is_nan() => u,
            _ if !c.is_finite() || !u.is_finite() => c,
            _ if in_f32.is_finite() => in_f32,
            // A quarter of each step fits an f32 wherever the result does.
            _ => (4.0 * (u / 4.0 + scale * (c / 4.0 - u / 4.0))).clamp(f32::MIN, f32::MAX),
        }
    };
    own.iter().zip(&logits[own.len()..]).map(guide).collect()
}

/// `position` is the output's length.
pub fn forced<'a>(request: &'a Request, history: &[u32], position: usize) -> Option<&'a [u32]> {
    if let Some((_, tokens)) = request.forced_tokens.iter().find(|(own, _)| *own as usize == position) {
        return Some(tokens);
    }
    let (budget, start, end) = (request.thinking_budget?, &request.thinking_start, &request.thinking_end);
    let thought = &history[history.windows(start.len()).rposition(|window| window == start)? + start.len()..];
    let is_due = thought.len() >= budget as usize && thought.windows(end.len()).all(|window| window != end);
    let begun = (0..end.len()).filter(|&length| thought.ends_with(&end[..length])).max()?;
    is_due.then(|| &end[begun..=begun])
}

/// The timestamps win if they weigh over `1 + lean` times the best other token.
pub fn follow_timestamps(logits: &mut [f32], request: &Request, output: &[u32], lean: f64) {
    let Some((begin, eot)) = request.timestamp_begin.zip(request.timestamp_eot) else { return };
    let is_timestamp = |back: usize| output.len().checked_sub(back).map(|position| output[position] >= begin);
    let (after_timestamp, after_pair) = (is_timestamp(1) == Some(true), is_timestamp(2) != Some(false));
    let latest = output.iter().rfind(|&&token| token >= begin);
    for (id, logit) in (0u32..).zip(&mut *logits) {
        let is_too_early = latest.is_some_and(|&latest| id < latest || (id == latest && !after_timestamp));
        let is_too_late = request.max_initial_timestamp.is_some_and(|most| id.saturating_sub(begin) > most);
        let is_banned = match id >= begin {
            true => (after_timestamp && after_pair) || is_too_early || (output.is_empty() && is_too_late),
            false => id == begin - 1 || output.is_empty() || (after_timestamp && !after_pair && id < eot),
        };
        if is_banned {
            *logit = f32::NEG_INFINITY;
        }
    }

    let Ok(Ranked { ids, .. }) = Ranked::new(logits) else { return };
    let weights = || ids.iter().zip(super::log_softmax(logits, &ids, 1.0)).map(|(&id, logprob)| (id, logprob.exp()));
    let timestamps: f64 = weights().filter(|&(id, _)| id >= begin).map(|(_, weight)| weight).sum();
    let best_other = weights().find(|&(id, _)| id < begin).map_or(0.0, |(_, weight)| weight);
    if timestamps > (1.0 + lean) * best_other {
        logits[..begin as usize].fill(f32::NEG_INFINITY);
    }
}
