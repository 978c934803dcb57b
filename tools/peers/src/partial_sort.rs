//! What a careful programmer would write for the CPU: vectorised passes over the row, and selection
//! in place of a sort. It expects finite logits.

use std::f32::consts::{LN_2, LOG2_E};

use anyhow::{Context, Result};
use logit_sampler::{Purpose, seeded_uniform};

use crate::method::Method;
use crate::peer::{Peer, RowSampler};

pub const PEER: Peer = Peer {
    name: "partial sort",
    sampler: |method, seed| Some(Box::new(PartialSort::new(method, seed))),
    equivalent: |request, _| Ok(request),
};

/// Independent accumulators, which let the compiler vectorise a reduction of floats.
const LANES: usize = 16;
/// Tokens that are skipped together when their maximum or their sum rules them out.
const BLOCK: usize = 128;

#[derive(Clone, Copy)]
struct Candidate {
    id: u32,
    /// A logit, and later a weight.
    value: f32,
}

struct PartialSort {
    method: Method,
    seed: u64,
    draws: u64,
    block_maxima: Vec<f32>,
    block_sums: Vec<f32>,
    weights: Vec<f32>,
    candidates: Vec<Candidate>,
}

impl RowSampler for PartialSort {
    fn sample(&mut self, logits: &[f32]) -> Result<u32> {
        self.draws += 1;
        let uniform = seeded_uniform(self.seed, self.draws, Purpose::Draw, 0);
        self.block_maxima.clear();
        self.block_maxima.extend(logits.chunks(BLOCK).map(maximum));
        let top = maximum(&self.block_maxima);

        match self.method {
            Method::Greedy => {
                self.gather(logits, top);
                return Ok(self.candidates.first().context("the row has no maximum")?.id);
            }
            Method::Temperature { temperature } => {
                let total = self.weigh_row(logits, top, temperature);
                let (block, rest) = crossing(self.block_sums.iter().copied(), uniform * total);
                let (place, _) = crossing(self.weights[block * BLOCK..].iter().copied().take(BLOCK), rest);
                return Ok((block * BLOCK + place) as u32);
            }
            Method::TopKTopP { temperature, k, p } => {
                self.gather_top_k(logits, k as usize);
                self.weigh_candidates(top, temperature);
                self.keep_mass(f64::from(p) * mass(&self.candidates));
            }
            Method::MinP { temperature, min_p } => {
                self.gather(logits, top + temperature * min_p.ln());
                self.weigh_candidates(top, temperature);
            }
            Method::TopP { temperature, p } => {
                let total = self.weigh_row(logits, top, temperature);
                // All the tokens lighter than this together weigh less than what top-p drops.
                let lightest = (1.0 - p) * total as f32 / logits.len() as f32;
                self.gather(logits, top + temperature * lightest.ln());
                self.candidates.iter_mut().for_each(|candidate| candidate.value = self.weights[candidate.id as usize]);
                self.keep_mass(f64::from(p) * total);
            }
        }
        let weights = self.candidates.iter().map(|candidate| candidate.value);
        let (place, _) = crossing(weights, uniform * mass(&self.candidates));
        Ok(self.candidates[place].id)
    }
}

impl PartialSort {
    fn new(method: Method, seed: u32) -> Self {
        Self {
            method,
            seed: seed.into(),
            draws: 0,
            block_maxima: Vec::new(),
            block_sums: Vec::new(),
            weights: Vec::new(),
            candidates: Vec::new(),
        }
    }

    /// Makes candidates of the logits that reach `bound`.
    fn gather(&mut self, logits: &[f32], bound: f32) {
        self.candidates.clear();
        let blocks = (0..).step_by(BLOCK).zip(logits.chunks(BLOCK)).zip(&self.block_maxima);
        for ((first, block), _) in blocks.filter(|&(_, &maximum)| maximum >= bound) {
            // Writing every token and counting only some has no branch to mispredict.
            let (mut found, mut count) = ([Candidate { id: 0, value: 0.0 }; BLOCK], 0);
            for (id, &value) in (first..).zip(block) {
                found[count] = Candidate { id, value };
                count += usize::from(value >= bound);
            }
            self.candidates.extend(&found[..count]);
        }
    }

    fn gather_top_k(&mut self, logits: &[f32], k: usize) {
        // At least k logits reach the k-th largest of the blocks' maxima.
        let mut maxima = self.block_maxima.clone();
        let bound =
            if k <= maxima.len() { *maxima.select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1 } else { f32::MIN };
        self.gather(logits, bound);
        if k < self.candidates.len() {
            move_largest_to_front(&mut self.candidates, k);
            self.candidates.truncate(k);
        }
    }

    /// Returns the total weight.
    fn weigh_row(&mut self, logits: &[f32], top: f32, temperature: f32) -> f64 {
        let scale = LOG2_E / temperature;
        self.weights.clear();
        self.weights.extend(logits.iter().map(|logit| exp2((logit - top) * scale)));
        self.block_sums.clear();
        self.block_sums.extend(self.weights.chunks(BLOCK).map(|block| reduce(block, 0.0, |a, b| a + b)));
        self.block_sums.iter().copied().map(f64::from).sum()
    }

    fn weigh_candidates(&mut self, top: f32, temperature: f32) {
        let scale = LOG2_E / temperature;
        self.candidates.iter_mut().for_each(|candidate| candidate.value = exp2((candidate.value - top) * scale));
    }

    /// Keeps the fewest heaviest candidates that weigh `goal`, by bisection in linear time.
    fn keep_mass(&mut self, mut goal: f64) {
        let (mut too_few, mut enough) = (0, self.candidates.len());
        while enough - too_few > 1 {
            let undecided = &mut self.candidates[too_few..enough];
            let half = undecided.len() / 2;
            move_largest_to_front(undecided, half);
            let heavier_mass = mass(&undecided[..half]);
            if heavier_mass >= goal {
                enough = too_few + half;
            } else {
                too_few += half;
                goal -= heavier_mass;
            }
        }
        self.candidates.truncate(enough);
    }
}

fn move_largest_to_front(candidates: &mut [Candidate], count: usize) {
    candidates.select_nth_unstable_by(count, |a, b| b.value.total_cmp(&a.value));
}

fn mass(candidates: &[Candidate]) -> f64 {
    candidates.iter().map(|candidate| f64::from(candidate.value)).sum()
}

/// The place at which the running sum passes `goal`, or the last, and how far into it the goal lies.
fn crossing(weights: impl Iterator<Item = f32>, mut goal: f64) -> (usize, f64) {
    let mut found = (0, goal);
    for (place, weight) in weights.enumerate() {
        found = (place, goal);
        goal -= f64::from(weight);
        if goal < 0.0 {
            break;
        }
    }
    found
}

fn reduce(values: &[f32], identity: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for group in groups {
        lanes = std::array::from_fn(|lane| combine(lanes[lane], group[lane]));
    }
    // Halving keeps the last steps in vectors too.
    for width in [LANES / 2, LANES / 4] {
        for lane in 0..width {
            lanes[lane] = combine(lanes[lane], lanes[lane + width]);
        }
    }
    lanes[..LANES / 4].iter().chain(rest).copied().fold(identity, combine)
}

fn maximum(values: &[f32]) -> f32 {
    reduce(values, f32::NEG_INFINITY, larger)
}

/// One instruction, where `f32::max` spends several on NaN.
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// 2^x for x <= 0, to about 3e-7. Unlike a call to the C library, it vectorises.
fn exp2(x: f32) -> f32 {
    /// Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    /// Smaller results would be subnormal, and slow.
    const LOWEST: f32 = -120.0;
    const TAYLOR: [f32; 6] = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    let x = larger(x, LOWEST);
    let rounded = x + ROUNDER;
    let rest = (x - (rounded - ROUNDER)) * LN_2;
    let mantissa = TAYLOR.iter().fold(1.0 / 720.0, |sum, coefficient| sum * rest + coefficient);
    f32::from_bits(mantissa.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[cfg(test)]
mod tests {
    use logit_sampler::bench::{Workload, real_rows, stretch};
    use logit_sampler::reference;

    use super::*;

    #[test]
    fn keeps_as_many_tokens_as_the_reference() -> Result<()> {
        for vocab in [1, 7, 1000, 60_001] {
            for workload in [Workload::TopKTopP, Workload::MinP, Workload::TopP, Workload::WideTopP] {
                let request = workload.request(0, vocab);
                let mut sampler = PartialSort::new(Method::of(&request), 0);
                for logits in stretch(&real_rows(), vocab) {
                    sampler.sample(&logits)?;
                    let kept_at = |top_p: f32| {
                        reference::distribution(&logits, &request.clone().top_p(top_p)).map(|it| it.kept.len())
                    };
                    // A sum that lands within rounding of p may fall on either side.
                    let slack = if request.top_p < 1.0 { 1e-5 } else { 0.0 };
                    let expected = kept_at(request.top_p - slack)?..=kept_at(request.top_p + slack)?;
                    let kept = sampler.candidates.len();
                    assert!(expected.contains(&kept), "{workload:?} keeps {kept} of {vocab}, not {expected:?}");
                }
            }
        }
        Ok(())
    }
}
