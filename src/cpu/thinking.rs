//! Where a thinking marker last stood, kept from step to step so that a step searches only its new tokens.

use crate::api::uniform::split_mix;

#[derive(Clone, Copy, Debug, Default)]
pub struct Latest {
    /// Of the marker that was looked for.
    hash: u64,
    searched: usize,
    end: Option<usize>,
}

impl Latest {
    /// The tokens from `length` on are gone.
    pub fn cut(&mut self, length: usize) {
        self.searched = self.searched.min(length);
        if self.end.is_some_and(|end| end > length) {
            *self = Self::default();
        }
    }

    /// Where the latest `marker` ends.
    pub fn find(&mut self, tokens: &[u32], marker: &[u32]) -> Option<usize> {
        let hash = marker.iter().fold(0, |hash, &token| split_mix(hash ^ u64::from(token)));
        self.cut(if hash == self.hash { tokens.len() } else { 0 });
        let start = self.searched.saturating_sub(marker.len() - 1);
        let end = after_latest(&tokens[start..], marker).map(|end| start + end).or(self.end);
        *self = Self { hash, searched: tokens.len(), end };
        end
    }
}

fn after_latest(tokens: &[u32], marker: &[u32]) -> Option<usize> {
    const STRETCH: usize = 64;
    // With no early exit, this looks at a stretch in a few vector instructions.
    let may_end_in =
        |stretch: &[u32]| stretch.iter().fold(false, |found, token| found | (*token == marker[marker.len() - 1]));
    let stretches = tokens.chunks(STRETCH).enumerate().rev().filter(|(_, stretch)| may_end_in(stretch));
    let mut ends = stretches.flat_map(|(nth, stretch)| (1..=stretch.len()).rev().map(move |end| nth * STRETCH + end));
    ends.find(|&end| tokens[..end].ends_with(marker))
}
