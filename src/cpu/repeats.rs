//! Finds the end of a history earlier in it, in linear time, for DRY and the n-gram ban.

use crate::Breakers;
use crate::limits::{MAX_PATTERN_LENGTH, MAX_REPEAT_LENGTH};

/// DRY's allowed length and its largest exponent are each at most the limit.
const LONGEST_MATCH: usize = 2 * MAX_REPEAT_LENGTH as usize;

/// Calls `found` with each token, and with how many of those before it equal the last ones, up to `most`.
///
/// It is the Z algorithm, run backwards.
pub fn for_each_match(tokens: &[u32], most: usize, mut found: impl FnMut(u32, usize)) {
    let back = |steps: usize| tokens[tokens.len() - 1 - steps];
    // By shift. No match needs those past its own length.
    let mut lengths = [0u16; LONGEST_MATCH + 1];
    // The match that reaches furthest back, as steps from the end.
    let mut known = 0..0;
    for shift in 1..=tokens.len() {
        let mut length =
            if shift < known.end { usize::from(lengths[shift - known.start]).min(known.end - shift) } else { 0 };
        while length < most && shift + length < tokens.len() && back(length) == back(shift + length) {
            length += 1;
        }
        if shift + length > known.end {
            known = shift..shift + length;
        }
        if let Some(stored) = lengths.get_mut(shift) {
            *stored = length as u16;
        }
        found(back(shift - 1), length);
    }
}

impl Breakers {
    /// How many tokens follow the breaker that starts latest, up to `most`.
    pub(super) fn tokens_after_latest(&self, window: &[u32], most: usize) -> usize {
        let in_reach =
            (1..=window.len().min(most + MAX_PATTERN_LENGTH as usize)).map(|back| &window[window.len() - back..]);
        let mut after = in_reach.filter_map(|rest| Some(rest.len() - self.longest_at_start_of(rest)?));
        after.next().unwrap_or(most).min(most)
    }

    fn longest_at_start_of(&self, tokens: &[u32]) -> Option<usize> {
        let (mut alike, mut longest) = (self.0.sequences.as_slice(), None);
        for (depth, token) in tokens.iter().enumerate() {
            alike = &alike[alike.partition_point(|ids| ids.get(depth) < Some(token))..];
            alike = &alike[..alike.partition_point(|ids| ids[depth] == *token)];
            let Some(shortest) = alike.first() else { break };
            if shortest.len() == depth + 1 {
                longest = Some(depth + 1);
            }
        }
        longest
    }

    pub(super) fn holds_alone(&self, token: u32) -> bool {
        self.longest_at_start_of(&[token]).is_some()
    }
}
