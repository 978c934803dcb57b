//! Lays out the scratch memory of a job. It holds only what some job of the batch uses, and each
//! region has one meaning. `docs/architecture.md` has the map.

use super::jobs::Planned;
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Params, State};

/// A bracket is as wide as the error of a sample, which grows with the root of the vocabulary.
fn list_capacity(vocab: u32) -> u32 {
    (1024 + 24 * vocab.isqrt()).min(vocab).next_multiple_of(4)
}

#[derive(Clone, Copy, Debug)]
pub struct Area {
    /// Only the vocabulary and the regions are filled in.
    pub params: Params,
    pub words: u32,
}

/// What decides which regions an area has, and their sizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regions {
    pub switches: Switches,
    pub moments: bool,
    pub rebases: bool,
    pub spreads: bool,
    pub residuals: bool,
    pub scores: bool,
    pub patches: u32,
    pub shifts: u32,
    pub patterns: u32,
}

impl Regions {
    pub fn of(jobs: &[Planned]) -> Self {
        jobs.iter().fold(Self::default(), |so_far, planned| Self {
            switches: so_far.switches | planned.switches(),
            moments: so_far.moments | planned.has(FLAG_MOMENTS) | planned.route.gathers_moments,
            rebases: so_far.rebases | planned.route.rebases,
            spreads: so_far.spreads | (planned.route.rounds.spreads != 0),
            residuals: so_far.residuals | (planned.job.draft.count > 0),
            scores: so_far.scores | (planned.job.scores.count > 0),
            patches: so_far.patches.max(planned.patches()),
            shifts: so_far.shifts.max(planned.shifts()),
            patterns: so_far.patterns.max(planned.job.patterns.count),
        })
    }
}

impl Area {
    pub fn new(vocab: u32, regions: Regions) -> Self {
        let Regions { switches, .. } = regions;
        let weighs = switches.has(Switches::WEIGHS) || switches.has(Switches::ROUNDS);
        let patches = regions.patches.min(vocab.div_ceil(4));
        let chunks = vocab.div_ceil(BLOCK_TOKENS) * WEAVE;
        let list_capacity = list_capacity(vocab);

        let mut words = 0;
        let mut take = |wanted: bool, size: u32| {
            let at = words;
            words += if wanted { size.next_multiple_of(4) } else { 0 };
            at
        };
        let params = Params {
            vocab,
            chunks,
            peaks_at: take(true, chunks),
            weights_at: take(weighs, chunks),
            counts_at: take(weighs, chunks),
            moments_at: take(regions.moments, chunks),
            band_peaks_at: take(regions.rebases, chunks),
            raw_peaks_at: take(switches.has(Switches::RAW), chunks),
            raw_weights_at: take(switches.has(Switches::RAW), chunks),
            raw_counts_at: take(regions.scores, chunks),
            spreads_at: take(regions.spreads, 3 * chunks),
            residuals_at: take(regions.residuals, 2 * chunks),
            list_keys_at: take(switches.has(Switches::CUTS), list_capacity),
            list_ids_at: take(switches.has(Switches::CUTS), list_capacity),
            list_capacity,
            overlay_at: take(switches.has(Switches::EDITS), OVERLAY_WORDS * chunks),
            patches_at: take(true, 4 * patches),
            tallies_at: take(true, 4 * patches),
            dry_tallies_at: take(switches.has(Switches::MATCHES), 4 * patches),
            patched_quads_at: take(true, patches),
            repeats_at: take(true, regions.shifts),
            spans_at: take(true, regions.shifts.div_ceil(32).max(regions.shifts.min(LANES))),
            patterns_at: take(true, regions.patterns),
            ..Params::default()
        };
        Self { params, words }
    }

    /// With its state and its counter.
    pub fn bytes_per_job(&self) -> u64 {
        4 * u64::from(self.words) + size_of::<State>() as u64 + 4
    }
}
