//! Counts and sums over a row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::lanes::*;
use super::{List, Scanned};

/// The tokens above a pivot, and those at it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Split {
    pub above: f64,
    pub tied: f64,
    pub ties: u32,
}

/// Measures a list by the weights in its tags or, if it is not `weighted`, by its number of tokens.
pub fn split_at(level: Level, list: &List, weighted: bool, pivot: f32) -> Split {
    let weights = super::gather::as_floats(list.tags());
    dispatch!(level, simd => {
        let (mut split, ones) = (Split::default(), [f32x8::splat(simd, 1.0); VECTORS]);
        for (chunk, weights) in list.chunks().iter().zip(weights) {
            let (chunk, weights) = (load(simd, chunk), if weighted { load(simd, weights) } else { ones });
            split.above += weight_above(simd, chunk, weights, pivot);
            if holds(chunk, pivot) {
                split.tied += weight_at(simd, chunk, weights, pivot);
                split.ties += equal_to(chunk, pivot).count_ones();
            }
        }
        split
    })
}

/// How many tokens come before the one at `place` in rank order.
pub fn count_before(from: Scanned<'_>, place: usize) -> u32 {
    let (logit, own_chunk) = (from.row.get(place), place / CHUNK);
    dispatch!(from.level, simd => {
        let mut count = 0;
        for index in from.reaching(simd, logit) {
            let chunk = from.row.chunk(simd, index);
            let before = match index.cmp(&own_chunk) {
                std::cmp::Ordering::Less => at_least(chunk, logit),
                std::cmp::Ordering::Greater => above(chunk, logit),
                _ => above(chunk, logit) | (at_least(chunk, logit) & ((1 << (place % CHUNK)) - 1)),
            };
            count += before.count_ones();
        }
        count
    })
}

/// The sums of the finite logits' gaps to the top, and of their squares. Only an f64 holds every gap.
pub fn gap_sums(from: Scanned<'_>) -> (f64, f64) {
    let top = from.peaks.top;
    dispatch!(from.level, simd => {
        let (mut gaps, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for index in from.reaching(simd, f32::MIN) {
            for logits in from.row.chunk(simd, index) {
                let logits = logits.simd_ge(f32::MIN).select(logits, f32x8::splat(simd, top));
                for lane in 0..LANES {
                    let gap = f64::from(top) - f64::from(logits[lane]);
                    gaps[lane] += gap;
                    squares[lane] += gap * gap;
                }
            }
        }
        (gaps.iter().sum(), squares.iter().sum())
    })
}
