//! Lays out the scratch memory of a job. It holds only what that job uses, and each region has one
//! meaning. `docs/architecture.md` has the map.

use crate::kernels::constants::*;
use crate::kernels::records::{Area, State};

pub fn chunks(vocab: u32) -> u32 {
    vocab.div_ceil(BLOCK_TOKENS) * WEAVE
}

/// A bracket is as wide as the error of a probe, which grows with the root of the vocabulary.
pub fn list_capacity(vocab: u32) -> u32 {
    (1024 + 24 * vocab.isqrt()).min(vocab).next_multiple_of(4)
}

/// Which regions an area has, and their sizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regions {
    pub sums: bool,
    pub moments: bool,
    pub band_peaks: bool,
    pub raw_sums: bool,
    pub raw_counts: bool,
    pub spreads: bool,
    pub redraws: bool,
    pub list: bool,
    pub overlay: bool,
    pub dry_verdicts: bool,
    pub patches: u32,
    pub shifts: u32,
    pub patterns: u32,
    pub candidates: u32,
}

impl Regions {
    /// An area that starts at the word `end`, which it moves on.
    pub fn lay_out(&self, vocab: u32, end: &mut u32) -> Area {
        let (chunks, list) = (chunks(vocab), list_capacity(vocab));
        let patches = self.patches.min(vocab.div_ceil(4));
        let mut take = |wanted: bool, size: u32| {
            let at = *end;
            *end += if wanted { size.next_multiple_of(4) } else { 0 };
            at
        };
        Area {
            peaks: take(true, chunks),
            weights: take(self.sums, chunks),
            counts: take(self.sums, chunks),
            moments: take(self.moments, chunks),
            band_peaks: take(self.band_peaks, chunks),
            raw_peaks: take(self.raw_sums, chunks),
            raw_weights: take(self.raw_sums, chunks),
            raw_counts: take(self.raw_counts, chunks),
            spreads: take(self.spreads, 3 * chunks),
            redraws: take(self.redraws, 2 * chunks),
            list_keys: take(self.list, list),
            list_ids: take(self.list, list),
            overlay: take(self.overlay, OVERLAY_WORDS * chunks),
            is_overruled: take(self.overlay, 1),
            patches: take(true, 4 * patches),
            occurrences: take(true, 4 * patches),
            dry_verdicts: take(self.dry_verdicts, 4 * patches),
            patched_quads: take(true, patches),
            repeats: take(true, self.shifts),
            spans: take(true, self.shifts.div_ceil(32).max(self.shifts.min(FRONT_LANES))),
            patterns: take(true, self.patterns),
            candidates: take(true, 4 * self.candidates),
        }
    }

    /// Of the area and the job's state together.
    pub fn bytes(&self, vocab: u32) -> u64 {
        let mut words = 0;
        self.lay_out(vocab, &mut words);
        4 * u64::from(words) + size_of::<State>() as u64
    }
}

/// The same area, so many words further on.
pub fn moved(area: Area, words: u32) -> Area {
    let starts: [u32; size_of::<Area>() / 4] = bytemuck::cast(area);
    bytemuck::cast(starts.map(|start| start + words))
}
