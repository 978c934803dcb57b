//! Forced tokens, the thinking budget and Whisper's timestamps.

use std::ops::Range;

use super::history::History;
use super::passes::{Heat, Level, Peaks, Row, mass, scan};
use crate::Request;

/// The tokens that are forced after this history, if any are.
pub fn forced<'a>(request: &'a Request, history: &mut History) -> Option<&'a [u32]> {
    let here = request.forced_tokens.iter().find(|(position, _)| *position as usize == history.output_length());
    here.map(|(_, tokens)| tokens.as_slice()).or_else(|| closing_token(request, history))
}

fn closing_token<'a>(request: &'a Request, history: &mut History) -> Option<&'a [u32]> {
    let (budget, end) = (request.thinking_budget? as usize, &request.thinking_end);
    let thought = history.open_thought(request).filter(|thought| thought.len() >= budget)?;
    let begun = (0..end.len()).rfind(|&length| thought.ends_with(&end[..length]))?;
    Some(&end[begun..=begun])
}

/// Bans what Whisper's rules do not allow.
pub fn follow_timestamps(level: Level, request: &Request, history: &History, logits: &mut [f32], peaks: &mut Peaks) {
    /// What equal weights can come to differ by.
    const MARGIN: f64 = 1.0 + 1e-6;
    let Some([mut others, timestamps]) = allowed_after(request, history.output(), logits.len()) else { return };
    let before = scan(level, Row::F32(&logits[others.clone()]), peaks);
    let (best_other, has_nan) = (before.peaks.top, before.has_nan());
    let after = scan(level, Row::F32(&logits[timestamps.clone()]), peaks);
    let heat = Heat { top: after.peaks.top, temperature: 1.0 };
    let may_win = !has_nan && !after.has_nan() && heat.top > f32::NEG_INFINITY;
    if may_win && libm::log(mass(after, heat) / MARGIN) > heat.log_weight(best_other) {
        others = 0..0;
    }
    for banned in [0..others.start, others.end..timestamps.start, timestamps.end..logits.len()] {
        logits[banned].fill(f32::NEG_INFINITY);
    }
}

/// The other tokens and then the timestamps that are allowed, by every rule that needs no logits.
fn allowed_after(request: &Request, output: &[u32], vocab: usize) -> Option<[Range<usize>; 2]> {
    let (begin, eot) = (request.timestamp_begin? as usize, request.timestamp_eot? as usize);
    let is_timestamp = |token: &u32| *token as usize >= begin;
    let latest = output.iter().rfind(|token| is_timestamp(token)).map(|&token| vocab.min(token as usize));
    // The id before the timestamps means that there are none, and is never allowed.
    let others = 0..begin - 1;
    Some(match output {
        [] => [0..0, begin..request.initial_timestamps_end(vocab as u32) as usize],
        // It ends a segment, and the next may start at the same time.
        [.., before, last] if is_timestamp(last) && !is_timestamp(before) => [eot..others.end, latest?..vocab],
        [.., last] if is_timestamp(last) => [others, vocab..vocab],
        _ => [others, latest.map_or(begin, |latest| vocab.min(latest + 1))..vocab],
    })
}
