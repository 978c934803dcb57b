//! Counts and sums over a row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::lanes::{CHUNK, Chunk, LANES, VECTORS, above, at_least, load, sum_of_lanes};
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
    let chunks: &[Chunk] = list.chunks();
    let weights: &[Chunk] = bytemuck::cast_slice::<u32, f32>(list.tags()).as_chunks().0;
    dispatch!(level, simd => {
        let (zero, one) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 1.0));
        let (mut split, mut ties) = (Split::default(), zero);
        for (chunk, weights) in chunks.iter().zip(weights) {
            let (mut above, mut tied) = (zero, zero);
            for nth in 0..VECTORS {
                let (logits, weights) = (load(simd, chunk, nth), if weighted { load(simd, weights, nth) } else { one });
                above += logits.simd_gt(pivot).select(weights, zero);
                tied += logits.simd_eq(pivot).select(weights, zero);
                ties += logits.simd_eq(pivot).select(one, zero);
            }
            split.above += f64::from(sum_of_lanes(above));
            split.tied += f64::from(sum_of_lanes(tied));
        }
        Split { ties: sum_of_lanes(ties) as u32, ..split }
    })
}

impl Scanned<'_> {
    /// The weight of the tokens above `bound`.
    pub fn mass_above(self, weights: &[f32], bound: f32) -> f64 {
        dispatch!(self.level, simd => {
            let (mut mass, zero, spare) = (0.0, f32x8::splat(simd, 0.0), &mut [0.0; CHUNK]);
            for index in self.reaching(simd, bound) {
                let (chunk, weights) = (self.row.chunk(simd, index, spare), &weights.as_chunks().0[index]);
                let mut sum = zero;
                for nth in 0..VECTORS {
                    sum += load(simd, chunk, nth).simd_gt(bound).select(load(simd, weights, nth), zero);
                }
                mass += f64::from(sum_of_lanes(sum));
            }
            mass
        })
    }
}

/// How many tokens come before the one at `place` in rank order.
pub fn count_before(from: Scanned<'_>, place: usize) -> u32 {
    let (logit, own_chunk) = (from.row.get(place), place / CHUNK);
    dispatch!(from.level, simd => {
        let (mut count, spare) = (0, &mut [0.0; CHUNK]);
        for (index, _) in from.peak_values().iter().enumerate().filter(|&(_, &peak)| peak >= logit) {
            let chunk = from.row.chunk(simd, index, spare);
            let before = match index.cmp(&own_chunk) {
                std::cmp::Ordering::Less => at_least(simd, chunk, logit),
                std::cmp::Ordering::Greater => above(simd, chunk, logit),
                _ => above(simd, chunk, logit) | (at_least(simd, chunk, logit) & ((1 << (place % CHUNK)) - 1)),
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
        let (mut gaps, mut squares, spare) = ([0.0; LANES], [0.0; LANES], &mut [0.0; CHUNK]);
        for index in from.reaching(simd, f32::MIN) {
            let chunk = from.row.chunk(simd, index, spare);
            for nth in 0..VECTORS {
                let logits = load(simd, chunk, nth);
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
