//! The contract on the CPU, as plainly as it can be written: sort the row, and work in f64.
//!
//! It shares no logic with the kernels, and is what they are tested against. A function here
//! takes the request's own row, so it ignores `Request::row`. Masks, histories and drafts must be
//! on the host.
//!
//! ```
//! use logit_sampler::{Request, reference};
//!
//! let logits = [0.4f32, 0.3, 0.2, 0.1].map(f32::ln);
//! let kept = reference::distribution(&logits, &Request::new(0).top_p(0.7))?.kept;
//! assert_eq!(kept, [0, 1]);
//! # Ok::<(), logit_sampler::Error>(())
//! ```

mod edits;
mod filters;
mod judge;
mod speculation;

pub use judge::{Mismatch, judge};
pub use speculation::{DraftRows, verify};

use crate::api::layout::validate_vocab;
use crate::api::validate::Rules;
use crate::{Error, Finish, Logprobs, Mask, Request, Sample, Status};
use filters::Ranked;

/// What a request draws from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Distribution {
    /// [`Status::Ok`], or why no token is kept.
    pub status: Status,
    /// The logits after the mask, the bias and the penalties.
    pub logits: Vec<f32>,
    /// The kept tokens, in rank order.
    pub kept: Vec<u32>,
    /// Every token's final probability.
    pub probabilities: Vec<f64>,
}

/// The request's final distribution over a row.
///
/// # Errors
///
/// If the request is invalid, or refers to a mask or a history that is not on the host.
pub fn distribution(logits: &[f32], request: &Request) -> Result<Distribution, Error> {
    validate(logits, request, false)?;
    Ok(distribution_at(logits, request, &[]))
}

/// The request's draw from a row.
///
/// # Errors
///
/// If the request is invalid, or refers to a mask or a history that is not on the host.
pub fn sample(logits: &[f32], request: &Request) -> Result<Sample, Error> {
    verify(&[logits], DraftRows::None, request)
}

fn validate(logits: &[f32], request: &Request, draws: bool) -> Result<(), Error> {
    let rules = Rules(0);
    rules.request(request, validate_vocab(logits.len())?, draws)?;
    let buffer_mask =
        (0..=request.draft_count()).any(|position| matches!(request.mask_at(position), Some(Mask::Row(_))));
    rules.require(!buffer_mask, "mask", "in a buffer", "on the host for the reference")?;
    rules.require(request.sequence.is_none(), "sequence", "given", "absent for the reference")
}

/// The distribution at the position after `drafts`.
fn distribution_at(logits: &[f32], request: &Request, drafts: &[u32]) -> Distribution {
    let logits = edits::edited(logits, request, drafts);
    let (status, kept) = match Ranked::new(&logits) {
        Ok(ranked) => (Status::Ok, ranked.ids[ranked.kept(request, drafts.len() as u32)].to_vec()),
        Err(status) => (status, Vec::new()),
    };
    Distribution::over(status, logits, kept, request)
}

impl Distribution {
    fn over(status: Status, logits: Vec<f32>, kept: Vec<u32>, request: &Request) -> Self {
        let mut probabilities = vec![0.0; logits.len()];
        for (&id, logprob) in kept.iter().zip(log_softmax(&logits, &kept, request.temperature)) {
            probabilities[id as usize] = logprob.exp();
        }
        Self { status, logits, kept, probabilities }
    }

    /// The sample that says `token` came from this distribution over the row `raw`.
    fn describe(&self, raw: &[f32], request: &Request, token: u32) -> Sample {
        let logprobs = request.top_logprobs.map(|count| {
            if request.final_logprobs {
                return logprobs_among(&self.logits, &self.kept, request.temperature, token, count);
            }
            let raw: Vec<f32> =
                raw.iter().map(|&logit| if logit.is_nan() { f32::NEG_INFINITY } else { logit }).collect();
            let ranked = Ranked::new(&raw).map(|ranked| ranked.ids).unwrap_or_default();
            logprobs_among(&raw, &ranked, 1.0, token, count)
        });
        Sample {
            token: Some(token),
            prob: self.probabilities[token as usize] as f32,
            kept: self.kept.len() as u32,
            logprobs,
            ..Sample::without_token(Status::Ok, None)
        }
    }
}

/// The logprob of each of `ranked`, among just those.
fn log_softmax(logits: &[f32], ranked: &[u32], temperature: f32) -> Vec<f64> {
    let scaled = |&id: &u32| {
        let (logit, top) = (logits[id as usize], logits[ranked[0] as usize]);
        if logit == top { 0.0 } else { (f64::from(logit) - f64::from(top)) / f64::from(temperature) }
    };
    let log_total = ranked.iter().map(|id| scaled(id).exp()).sum::<f64>().ln();
    ranked.iter().map(|id| scaled(id) - log_total).collect()
}

fn logprobs_among(logits: &[f32], ranked: &[u32], temperature: f32, token: u32, count: u32) -> Logprobs {
    let all: Vec<(u32, f32)> = ranked
        .iter()
        .zip(log_softmax(logits, ranked, temperature))
        .map(|(&id, logprob)| (id, logprob as f32))
        .collect();
    let top = all.iter().copied().take(count as usize).collect();
    match all.iter().position(|&(id, _)| id == token) {
        Some(place) => Logprobs { logprob: all[place].1, rank: place as u32 + 1, top },
        // A masked +inf took all the raw probability.
        None => {
            let before = (0..logits.len() as u32).filter(|&id| filters::rank_order(logits, id, token).is_lt());
            Logprobs { logprob: f32::NEG_INFINITY, rank: before.count() as u32 + 1, top }
        }
    }
}

/// The first token, by id, whose running sum exceeds `u` of the total.
fn draw(weights: &[f64], u: f64) -> Option<u32> {
    let goal = u * weights.iter().sum::<f64>();
    let mut sum = 0.0;
    let crossing = weights.iter().position(|weight| {
        sum += weight;
        sum > goal
    });
    crossing.or_else(|| weights.iter().rposition(|&weight| weight > 0.0)).map(|id| id as u32)
}

/// Why the request takes no token after these, if so.
fn finish_after(request: &Request, emitted: &[u32]) -> Option<Finish> {
    if emitted.last().is_some_and(|token| request.stop_tokens.contains(token)) {
        return Some(Finish::Stop);
    }
    request.max_tokens.filter(|&most| request.output.len() + emitted.len() >= most as usize).map(|_| Finish::Length)
}
