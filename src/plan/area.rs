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

impl Area {
    pub fn new(vocab: u32, jobs: &[Planned]) -> Self {
        let any = |holds: fn(&Planned) -> bool| jobs.iter().any(holds);
        let switches = jobs.iter().fold(Switches::NONE, |switches, job| switches | job.switches());
        let weighs = switches.has(Switches::WEIGHS) || switches.has(Switches::ROUNDS);
        let patches = jobs.iter().map(Planned::patches).max().unwrap_or(0).min(vocab.div_ceil(4));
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
            moments_at: take(switches.has(Switches::MOMENTS) || any(|job| job.route.gathers_moments), chunks),
            band_peaks_at: take(any(|job| job.route.rebases), chunks),
            raw_peaks_at: take(switches.has(Switches::RAW), chunks),
            raw_weights_at: take(switches.has(Switches::RAW), chunks),
            spreads_at: take(any(|job| job.route.rounds.iter().any(|round| round.spreads)), 3 * chunks),
            residuals_at: take(any(|job| job.job.draft.count > 0), 2 * chunks),
            list_keys_at: take(switches.has(Switches::CUTS), list_capacity),
            list_ids_at: take(switches.has(Switches::CUTS), list_capacity),
            list_capacity,
            overlay_at: take(switches.has(Switches::EDITS), OVERLAY_WORDS * chunks),
            patches_at: take(true, 4 * patches),
            tallies_at: take(true, 4 * patches),
            dry_tallies_at: take(switches.has(Switches::MATCHES), 4 * patches),
            patched_quads_at: take(true, patches),
            repeats_at: take(true, jobs.iter().map(Planned::shifts).max().unwrap_or(0)),
            patterns_at: take(true, jobs.iter().map(|job| job.job.patterns.count).max().unwrap_or(0)),
            ..Params::default()
        };
        Self { params, words }
    }

    /// With its state and its counter.
    pub fn bytes_per_job(&self) -> u64 {
        4 * u64::from(self.words) + size_of::<State>() as u64 + 4
    }
}
