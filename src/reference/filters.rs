//! The filters, each of which narrows a range of the sorted row.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

use super::log_softmax;
use crate::{Request, Stage, Status};

/// A value within a relative 1e-6 of a threshold reaches it.
const REACH: f64 = 1.0 - 1e-6;

/// Typical-p takes deviations this close, in nats, as equal.
const TYPICAL_TIE: f64 = 1e-5;

/// From here on mirostat keeps every token.
const BOUNDLESS_MU: f32 = (1 << 20) as f32;

/// Highest logit first, then lowest id. There must be no NaN.
pub fn rank_order(logits: &[f32], a: u32, b: u32) -> Ordering {
    logits[b as usize].partial_cmp(&logits[a as usize]).expect("no NaN").then(a.cmp(&b))
}

/// The tokens that can be drawn at all, in rank order.
pub struct Ranked<'a> {
    pub logits: &'a [f32],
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

    /// The request, with a dynamic temperature fixed at what it comes to here. `position` is the
    /// number of drafts before it.
    pub fn fixed<'r>(&self, request: &'r Request, position: u32) -> Cow<'r, Request> {
        if request.dynatemp_range == 0.0 {
            return Cow::Borrowed(request);
        }
        Cow::Owned(request.at_entropy_share(self.entropy_share(request, position)))
    }

    /// Of the tokens that reach the temperature: their entropy over that of as many equal ones.
    pub fn entropy_share(&self, request: &Request, position: u32) -> f64 {
        let earlier =
            request.stages(self.logits.len() as u32, position).take_while(|&stage| stage != Stage::Temperature);
        let ids = &self.ids[self.after(earlier, request)];
        entropy(&log_softmax(self.logits, ids, 1.0))
            / (ids.len().max(request.dynatemp_tokens as usize).max(2) as f64).ln()
    }

    /// The ranks that pass every stage of a [`fixed`](Self::fixed) request, and mirostat.
    pub fn kept(&self, request: &Request, position: u32) -> Range<usize> {
        let kept = self.after(request.stages(self.logits.len() as u32, position), request);
        let Some(mu) = request.first_state().mu().filter(|&mu| mu < BOUNDLESS_MU) else { return kept };
        let threshold = REACH.ln() - f64::from(mu) * std::f64::consts::LN_2;
        let logprobs = log_softmax(self.logits, &self.ids[kept.clone()], request.temperature);
        kept.start..kept.start + logprobs.partition_point(|&logprob| logprob >= threshold).max(1)
    }

    fn after(&self, stages: impl Iterator<Item = Stage>, request: &Request) -> Range<usize> {
        stages.fold(0..self.ids.len(), |kept, stage| {
            // One token passes any filter.
            let Range { start, end } = if kept.len() > 1 { self.survivors(stage, request, &kept) } else { 0..1 };
            kept.start + start..kept.start + end
        })
    }

    /// Which of the `kept` ranks pass one stage, counted from the first of them.
    fn survivors(&self, stage: Stage, request: &Request, kept: &Range<usize>) -> Range<usize> {
        let ids = &self.ids[kept.clone()];
        let logit = |place: usize| self.logit(kept.start + place);
        let logprobs = || log_softmax(self.logits, ids, request.temperature_at(stage));
        let reaching = |threshold: f64| logprobs().partition_point(|&logprob| logprob >= (threshold * REACH).ln());
        let with_ties = |count: usize| {
            count
                + (count..ids.len()).take_while(|&place| request.keep_ties && logit(place) == logit(count - 1)).count()
        };
        let setting = f64::from(stage.setting(request));
        let min_keep = ids.len().min(request.min_keep as usize);
        match stage {
            Stage::Temperature => 0..if request.is_greedy() { 1 } else { ids.len() },
            Stage::TopNSigma if logit(0).is_infinite() => 0..ids.len(),
            Stage::TopNSigma => 0..within_sigmas((0..ids.len()).map(|place| logit(0) - logit(place)), setting),
            Stage::TopH => {
                let first = &ids[..ids.len().min(Stage::TOP_H_TOKENS as usize)];
                0..within_share_of_entropy(self.logits, first, request.temperature_at(stage), setting)
            }
            Stage::TopK => 0..with_ties(ids.len().min(request.top_k as usize)),
            Stage::TopP => 0..count_to_reach(logprobs().into_iter(), request.top_p).max(min_keep),
            Stage::MinP => 0..reaching(setting * logprobs()[0].exp()).max(min_keep),
            Stage::TopA => 0..reaching(setting * (2.0 * logprobs()[0]).exp()),
            // So far down, the order is rank order, and even an f64 of a logprob may not part the tokens.
            Stage::TypicalP if min_keep > 0 && logprobs()[min_keep - 1] < -1e9 => {
                0..(min_keep..ids.len()).find(|&place| logit(place) < logit(min_keep - 1)).unwrap_or(ids.len())
            }
            Stage::TypicalP => typical(&logprobs(), request.typical_p, min_keep),
            Stage::EpsilonCutoff => 0..with_ties(reaching(setting).max(1)),
            Stage::EtaCutoff => {
                0..with_ties(reaching(setting.min(setting.sqrt() * (-entropy(&logprobs())).exp())).max(1))
            }
            Stage::Xtc => {
                let dropped = reaching(request.xtc_threshold.into()).saturating_sub(1);
                if ids.len() - dropped >= request.min_keep as usize { dropped..ids.len() } else { 0..ids.len() }
            }
        }
    }
}

impl Request {
    /// With the temperature that its dynamic one comes to.
    pub(super) fn at_entropy_share(&self, share: f64) -> Self {
        let (low, high) = self.temperature_bounds();
        let temperature = f64::from(low) + f64::from(high - low) * share.min(1.0).powf(self.dynatemp_exponent.into());
        let narrowed = if temperature > 0.0 { (temperature as f32).max(f32::from_bits(1)) } else { 0.0 };
        self.clone().temperature(narrowed).dynatemp_range(0.0)
    }

    /// The temperature that a filter sees.
    pub(super) fn temperature_at(&self, stage: Stage) -> f32 {
        let mut earlier = self.order.iter().flatten().take_while(|&&listed| listed != stage);
        let heated = if self.order.is_some() {
            earlier.any(|&listed| listed == Stage::Temperature)
        } else {
            !self.temperature_last
        };
        if heated { self.temperature } else { 1.0 }
    }
}

/// `gaps` are from the top, and rise.
fn within_sigmas(gaps: impl ExactSizeIterator<Item = f64> + Clone, sigmas: f64) -> usize {
    let count = gaps.len() as f64;
    let mean = gaps.clone().sum::<f64>() / count;
    let deviation = (gaps.clone().map(|gap| (gap - mean).powi(2)).sum::<f64>() / count).sqrt();
    gaps.take_while(|gap| gap * REACH <= sigmas * deviation).count()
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

/// How many of the first terms of the entropy come to at most this share of it, and at least one.
fn within_share_of_entropy(logits: &[f32], ranked: &[u32], temperature: f32, share: f64) -> usize {
    // Each is divided by the second token's probability, or else a peaked row's would all underflow.
    let (logprobs, of_rest) =
        (log_softmax(logits, ranked, temperature), log_softmax(logits, &ranked[1..], temperature));
    let odds = || of_rest.iter().map(|logprob| (logprob - of_rest[0]).exp());
    // Far ahead, the first token's surprise is the probability of the others.
    let first = if logprobs[1] < -100.0 { odds().sum() } else { -logprobs[0] * (logprobs[0] - logprobs[1]).exp() };
    let terms =
        Vec::from_iter([first].into_iter().chain(odds().zip(&logprobs[1..]).map(|(odds, logprob)| -logprob * odds)));
    let sum_of_first = |count: usize| terms[..count].iter().sum::<f64>();
    (1..=terms.len()).rfind(|&count| sum_of_first(count) * REACH <= share * sum_of_first(terms.len())).unwrap_or(1)
}

fn typical(logprobs: &[f64], p: f32, min_keep: usize) -> Range<usize> {
    let entropy = entropy(logprobs);
    let deviation = |logprob: f64| (-logprob - entropy).abs();
    let mut nearest = logprobs.to_vec();
    nearest.sort_by(|&a, &b| deviation(a).total_cmp(&deviation(b)));
    let radius = deviation(nearest[count_to_reach(nearest.iter().copied(), p).max(min_keep) - 1]) + TYPICAL_TIE;
    logprobs.partition_point(|logprob| -logprob - entropy < -radius)
        ..logprobs.partition_point(|logprob| -logprob - entropy <= radius)
}
