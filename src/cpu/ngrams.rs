//! An index of a lasting history's n-grams, so that a step looks only at the places that may repeat.

use crate::api::uniform::split_mix;

const NONE: u32 = u32::MAX;

/// Each position is chained to the latest earlier one whose context, the tokens just before it, hashes alike.
#[derive(Debug, Default)]
pub struct Ngrams {
    /// The length of a context.
    context: usize,
    latest: Vec<u32>,
    earlier: Vec<u32>,
}

impl Ngrams {
    /// Hashing a longer context at every position would cost more than it saves.
    pub const LONGEST_CONTEXT: usize = 16;

    /// `None` if there is no memory.
    pub fn new(capacity: usize) -> Option<Self> {
        let mut index = Self::default();
        index.latest.try_reserve_exact(capacity.div_ceil(4)).and(index.earlier.try_reserve_exact(capacity)).ok()?;
        Some(index)
    }

    fn bucket(&self, before: &[u32]) -> usize {
        let context = &before[before.len().saturating_sub(self.context)..];
        context.iter().fold(0, |hash, &token| split_mix(hash ^ u64::from(token))) as usize % self.latest.len()
    }

    /// Forgets the positions from `end` on, while `tokens` still has them.
    pub fn cut(&mut self, tokens: &[u32], end: usize) {
        for position in (end..self.earlier.len()).rev() {
            let bucket = self.bucket(&tokens[..position]);
            self.latest[bucket] = self.earlier[position];
        }
        self.earlier.truncate(end);
    }

    /// Calls `found` with each token that has followed the last `context` of the first `end` tokens.
    pub fn for_each_follower(&mut self, tokens: &[u32], end: usize, context: usize, mut found: impl FnMut(u32)) {
        if context != self.context || self.latest.is_empty() {
            self.context = context;
            self.earlier.clear();
            self.latest.clear();
            self.latest.resize(self.latest.capacity(), NONE);
        }
        self.cut(tokens, end);
        for position in self.earlier.len()..end {
            let bucket = self.bucket(&tokens[..position]);
            self.earlier.push(std::mem::replace(&mut self.latest[bucket], position as u32));
        }
        let Some(last) = end.checked_sub(context).map(|start| &tokens[start..end]) else { return };
        let mut position = self.latest[self.bucket(last)];
        while position != NONE {
            if tokens[..position as usize].ends_with(last) {
                found(tokens[position as usize]);
            }
            position = self.earlier[position as usize];
        }
    }
}
