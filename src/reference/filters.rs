//! The filters, each of which narrows a range of the sorted row.

use std::cmp::Ordering;
use std::ops::Range;

use super::log_softmax;
use crate::{Request, Status};

/// A value within a relative 1e-6 of a threshold reaches it.
const REACH: f64 = 1.0 - 1e-6;

/// Typical-p takes deviations this close, in nats, as equal.
const TYPICAL_TIE: f64 = 1e-5;

/// Highest logit first, then lowest id. There must be no NaN.
pub fn rank_order(logits: &[f32], a: u32, b: u32) -> Ordering {
    logits[b as usize].partial_cmp(&logits[a as usize]).expect("no NaN").then(a.cmp(&b))
}

/// The tokens that can be drawn at all, in rank order.
pub struct Ranked<'a> {
    logits: &'a [f32],
    pub ids: Vec<u32>,
}

impl<'a> Ranked<'a> {
    pub fn new(logits: &'a [f32]) -> Result<Self, Status> {
        if logits.iter().any(|logit| logit.is_nan()) {
            return Err(Status::Nan);
        }
        let lowest = if logits.contains(&f32::INFINITY) { f32::INFINITY } else { f32::MIN };
        let mut ids: Vec<u32> = (0..logits.len() as u32).filter(|&id| logits[id as usize] >= lowest).collect();
        ids.sort_unstable_by(|&a, &b| rank_order(logits, a, b));
        if ids.is_empty() { Err(Status::Empty) } else { Ok(Self { logits, ids }) }
    }

    pub fn logit(&self, rank: usize) -> f64 {
        self.logits[self.ids[rank] as usize].into()
    }

    /// The ranks that pass every filter.
    pub fn kept(&self, request: &Request, xtc_applies: bool) -> Range<usize> {
        if request.is_greedy() {
            return 0..1;
        }
        let temperature = request.filter_temperature();
        let logprobs = |kept: &Range<usize>| log_softmax(self.logits, &self.ids[kept.clone()], temperature);
        let reaching =
            |logprobs: &[f64], threshold: f64| logprobs.partition_point(|&logprob| logprob >= (threshold * REACH).ln());

        let mut kept = 0..self.ids.len();
        if request.top_n_sigma > 0.0 && self.logit(0).is_finite() {
            kept.end = self.within_sigmas(request.top_n_sigma.into());
        }
        if (1..kept.end).contains(&(request.top_k as usize)) {
            let kth = request.top_k as usize - 1;
            let ties = (kth + 1..kept.end).take_while(|&rank| request.keep_ties && self.logit(rank) == self.logit(kth));
            kept.end = kth + 1 + ties.count();
        }
        if request.top_p < 1.0 {
            kept.end = count_to_reach(logprobs(&kept).into_iter(), request.top_p);
        }
        if request.min_p > 0.0 {
            let logprobs = logprobs(&kept);
            kept.end = reaching(&logprobs, f64::from(request.min_p) * logprobs[0].exp());
        }
        if request.typical_p < 1.0 {
            kept = typical(&logprobs(&kept), request.typical_p);
        }
        if request.epsilon_cutoff > 0.0 {
            kept.end = kept.start + reaching(&logprobs(&kept), request.epsilon_cutoff.into()).max(1);
        }
        if request.eta_cutoff > 0.0 {
            let (logprobs, eta) = (logprobs(&kept), f64::from(request.eta_cutoff));
            kept.end = kept.start + reaching(&logprobs, eta.min(eta.sqrt() * (-entropy(&logprobs)).exp())).max(1);
        }
        if xtc_applies {
            kept.start += reaching(&logprobs(&kept), request.xtc_threshold.into()).saturating_sub(1);
        }
        kept
    }

    fn within_sigmas(&self, sigmas: f64) -> usize {
        let count = self.ids.len() as f64;
        let gaps = || (0..self.ids.len()).map(|rank| self.logit(0) - self.logit(rank));
        let mean = gaps().sum::<f64>() / count;
        let deviation = (gaps().map(|gap| (gap - mean).powi(2)).sum::<f64>() / count).sqrt();
        gaps().take_while(|gap| gap * REACH <= sigmas * deviation).count()
    }
}

impl Request {
    pub(super) fn filter_temperature(&self) -> f32 {
        if self.temperature_last { 1.0 } else { self.temperature }
    }
}

/// How many tokens it takes for their probabilities to reach `p`: at least one, at most all.
fn count_to_reach(logprobs: impl Iterator<Item = f64>, p: f32) -> usize {
    let (mut sum, mut count) = (0.0, 0);
    for logprob in logprobs {
        (sum, count) = (sum + logprob.exp(), count + 1);
        if sum >= f64::from(p) * REACH {
            break;
        }
    }
    count
}

fn entropy(logprobs: &[f64]) -> f64 {
    logprobs.iter().map(|logprob| -logprob * logprob.exp()).sum()
}

fn typical(logprobs: &[f64], p: f32) -> Range<usize> {
    let entropy = entropy(logprobs);
    let deviation = |logprob: f64| (-logprob - entropy).abs();
    let mut nearest = logprobs.to_vec();
    nearest.sort_by(|&a, &b| deviation(a).total_cmp(&deviation(b)));
    let radius = deviation(nearest[count_to_reach(nearest.iter().copied(), p) - 1]) + TYPICAL_TIE;
    logprobs.partition_point(|logprob| -logprob - entropy < -radius)
        ..logprobs.partition_point(|logprob| -logprob - entropy <= radius)
}
