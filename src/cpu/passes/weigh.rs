//! Weights: a token's is exp((logit - top) / temperature), worked out as a power of two.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, u32x8};

use super::lanes::*;
use super::{Buffer, Row, Scanned};

/// The largest vocabulary of such tokens weighs 3e-8, so a chunk that reaches no higher is left out.
const NEGLIGIBLE_POWER: f64 = -45.0;

/// Tokens that have one sum.
const BLOCK: usize = 8 * CHUNK;

/// The power that gives a weight of zero.
const LOWEST_POWER: f32 = -127.0;

/// What turns logits into powers of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heat {
    pub top: f32,
    /// Above zero.
    pub temperature: f32,
}

impl Heat {
    /// The natural log of a logit's weight.
    pub fn log_weight(self, logit: f32) -> f64 {
        if logit == self.top { 0.0 } else { (f64::from(logit) - f64::from(self.top)) / f64::from(self.temperature) }
    }

    /// The lowest logit whose weight has at least this natural log.
    pub fn lowest_reaching(self, log_weight: f64) -> f32 {
        let exact = f64::from(self.top) + log_weight.max(-1e200) * f64::from(self.temperature);
        let nearest = exact as f32;
        if f64::from(nearest) < exact { nearest.next_up() } else { nearest }
    }

    /// The highest logit whose weight has at most this natural log.
    pub fn highest_within(self, log_weight: f64) -> f32 {
        -Self { top: -self.top, ..self }.lowest_reaching(-log_weight)
    }

    #[inline(always)]
    fn powers(self) -> Powers {
        let fits_f32 = self.top.is_finite() && (1e-20..1e20).contains(&self.temperature);
        // This changes no weight, and keeps every gap to a tiny top from being subnormal, which is slow.
        let top = if fits_f32 { self.top + self.temperature * 1e-12 } else { self.top };
        Powers { top, scale: LOG2_E / f64::from(self.temperature), fits_f32 }
    }
}

#[derive(Clone, Copy)]
struct Powers {
    top: f32,
    scale: f64,
    fits_f32: bool,
}

impl Powers {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, row: Row<'_>, index: usize) -> Vectors<S> {
        let mut powers = row.chunk(simd, index);
        if self.fits_f32 {
            for power in &mut powers {
                *power = higher((*power - self.top) * self.scale as f32, f32x8::splat(simd, LOWEST_POWER));
            }
            return powers;
        }
        if self.top == f32::INFINITY {
            for power in &mut powers {
                *power = power.simd_eq(self.top).select(f32x8::splat(simd, 0.0), f32x8::splat(simd, LOWEST_POWER));
            }
            return powers;
        }
        let mut chunk = [0.0; CHUNK];
        store(powers, &mut chunk);
        for value in &mut chunk {
            *value = (((f64::from(*value) - f64::from(self.top)) * self.scale) as f32).max(LOWEST_POWER);
        }
        load(simd, &chunk)
    }
}

/// Right to 2e-7, and exact at whole powers. Each step takes all the vectors, so that none waits for the last result.
#[inline(always)]
fn exp2<S: Simd>(simd: S, mut powers: Vectors<S>) -> Vectors<S> {
    /// Added to a small number, it leaves the nearest whole one in the lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    /// A minimax fit from -1/2 to 1/2, highest degree first.
    #[allow(clippy::approx_constant, reason = "the fit is better than with ln 2")]
    const TERMS: [f32; 6] = [1.326_472_7e-3, 9.671_513e-3, 5.550_733_6e-2, 0.240_222_42, 0.693_147, 1.0];

    let mut rounded = powers;
    for (power, rounded) in powers.iter_mut().zip(&mut rounded) {
        *rounded += ROUNDER;
        *power -= *rounded - ROUNDER;
    }
    let mut values = [f32x8::splat(simd, TERMS[0]); VECTORS];
    for &term in &TERMS[1..] {
        for (value, &fraction) in values.iter_mut().zip(&powers) {
            *value = *value * fraction + term;
        }
    }
    for (value, rounded) in values.iter_mut().zip(rounded) {
        *value = (value.bitcast::<u32x8<S>>() + (rounded.bitcast::<u32x8<S>>() << 23)).bitcast();
    }
    values
}

/// Returns the mass, and may keep each token's weight and each block's sum.
#[inline(always)]
fn weigh<S: Simd>(simd: S, from: Scanned<'_>, heat: Heat, mut kept: Option<(&mut [Chunk], &mut [f32])>) -> f64 {
    let (lowest, powers) = (heat.lowest_reaching(NEGLIGIBLE_POWER * LN_2), heat.powers());
    let (mut mass, zero) = (0.0, f32x8::splat(simd, 0.0));
    for (block, peaks) in from.peak_values().chunks(BLOCK / CHUNK).enumerate() {
        let mut by_lane = zero;
        for (index, &peak) in (block * BLOCK / CHUNK..).zip(peaks) {
            let weights = if peak < lowest { [zero; VECTORS] } else { exp2(simd, powers.of(simd, from.row, index)) };
            by_lane += sum_by_lane(weights);
            if let Some((chunks, _)) = &mut kept {
                store(weights, &mut chunks[index]);
            }
        }
        let sum = sum_of_lanes(by_lane);
        mass += f64::from(sum);
        if let Some((_, sums)) = &mut kept {
            sums[block] = sum;
        }
    }
    mass
}

/// The sum of the weights.
pub fn mass(from: Scanned<'_>, heat: Heat) -> f64 {
    dispatch!(from.level, simd => weigh(simd, from, heat, None))
}

/// The weights of a row's tokens, in whole chunks.
#[derive(Debug, Default)]
pub struct Weights {
    pub tokens: Buffer<f32>,
    len: usize,
    /// One for each block.
    sums: Vec<f32>,
    pub mass: f64,
}

impl Weights {
    pub fn new(vocab: usize) -> Self {
        Self { tokens: Buffer::new(vocab), sums: Vec::with_capacity(vocab.div_ceil(BLOCK)), ..Self::default() }
    }

    pub fn weigh(&mut self, from: Scanned<'_>, heat: Heat) {
        self.len = from.row.chunks() * CHUNK;
        self.sums.resize(self.len.div_ceil(BLOCK), 0.0);
        let kept = (self.tokens.as_chunks_mut().0, self.sums.as_mut_slice());
        self.mass = dispatch!(from.level, simd => weigh(simd, from, heat, Some(kept)));
    }

    /// The mean natural log of the weights, each counted by its weight.
    pub fn mean_log_weight(&self, from: Scanned<'_>, heat: Heat) -> f64 {
        let moment = dispatch!(from.level, simd => {
            let (mut moment, powers) = (0.0, heat.powers());
            for index in from.reaching(simd, heat.lowest_reaching(NEGLIGIBLE_POWER * LN_2)) {
                let mut products = powers.of(simd, from.row, index);
                for (power, weights) in products.iter_mut().zip(load(simd, &self.tokens.as_chunks().0[index])) {
                    *power *= weights;
                }
                moment += f64::from(sum_of_lanes(sum_by_lane(products)));
            }
            moment
        });
        moment * LN_2 / self.mass
    }

    /// Replaces the weight at each of the first `count` places.
    pub fn replace(&mut self, count: usize, mut new_weight: impl FnMut(usize, f32) -> f32) {
        self.tokens[..count].iter_mut().enumerate().for_each(|(place, weight)| *weight = new_weight(place, *weight));
        for (sum, weights) in self.sums.iter_mut().zip(self.tokens[..self.len].chunks(BLOCK)) {
            *sum = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() as f32;
        }
        self.mass = self.sums.iter().map(|&sum| f64::from(sum)).sum();
    }

    /// The first place whose running sum exceeds `u` of the mass, unless nothing weighs anything.
    pub fn draw(&self, u: f64) -> Option<usize> {
        let (block, rest) = crossing(&self.sums, u * self.mass)?;
        let weights = self.tokens[..self.len].chunks(BLOCK).nth(block)?;
        Some(block * BLOCK + crossing(weights, rest)?.0)
    }
}

/// Also returns how much of the goal is left there. Where rounding leaves the goal out of reach, it
/// is the last place with any weight.
fn crossing(weights: &[f32], goal: f64) -> Option<(usize, f64)> {
    let mut sum = 0.0;
    for (place, &weight) in weights.iter().enumerate() {
        if sum + f64::from(weight) > goal {
            return Some((place, goal - sum));
        }
        sum += f64::from(weight);
    }
    weights.iter().rposition(|&weight| weight > 0.0).map(|place| (place, f64::INFINITY))
}

/// Writes minus the distance, in nats, between each token's log weight and `mean`.
pub fn nearness(from: Scanned<'_>, heat: Heat, mean: f64, nearness: &mut [f32]) {
    let mean = (mean * LOG2_E) as f32;
    dispatch!(from.level, simd => {
        let powers = heat.powers();
        for (index, nearness) in nearness.as_chunks_mut().0[..from.row.chunks()].iter_mut().enumerate() {
            let mut vectors = powers.of(simd, from.row, index);
            for power in &mut vectors {
                *power = (*power - mean).abs() * -LN_2 as f32;
            }
            store(vectors, nearness);
        }
    });
}
