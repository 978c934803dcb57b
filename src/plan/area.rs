//! Lays out the scratch memory of a job. It holds only what some job of the batch uses.

use crate::records::*;

/// Room for a histogram's fullest bin on real rows, with plenty to spare.
fn list_capacity(vocab: u32) -> u32 {
    (4096 + vocab / 64).min(vocab).next_multiple_of(4)
}

#[derive(Clone, Copy, Debug)]
pub struct Area {
    /// Only the vocabulary and the offsets are filled in.
    pub params: Params,
    /// The area's size, in pairs of words.
    pub pairs: u32,
    pub has_counters: bool,
}

impl Area {
    pub fn new(vocab: u32, jobs: &[Job]) -> Self {
        let (flags, steps) = jobs.iter().fold((0, 0), |(flags, steps), job| (flags | job.flags, steps | job.steps));
        let patches = jobs.iter().map(Job::patches).max().unwrap_or(0).min(vocab.div_ceil(4));
        let chunks = vocab.div_ceil(TILE_TOKENS) * TILE_CHUNKS;
        let has_rounds = steps & !STEP_DRAW != 0;
        let list_capacity = list_capacity(vocab);

        let mut pairs = chunks;
        let mut take = |wanted: bool, size: u32| {
            let at = pairs;
            pairs += if wanted { size } else { 0 };
            at
        };
        let params = Params {
            vocab,
            chunks,
            sums_at: take(true, chunks),
            moments_at: take(jobs.iter().any(Job::has_bands), chunks),
            list_at: take(has_rounds, list_capacity),
            list_capacity,
            overlay_at: take(flags & FLAG_EDITED != 0, 2 * chunks),
            patches_at: take(true, 2 * patches),
            patched_quads_at: take(true, patches.div_ceil(2)),
            ..Params::default()
        };
        Self { params, pairs, has_counters: has_rounds }
    }

    pub fn bytes_per_job(&self) -> u64 {
        8 * u64::from(self.pairs) + STATE_BYTES + if self.has_counters { COUNTERS_BYTES } else { 0 }
    }
}
