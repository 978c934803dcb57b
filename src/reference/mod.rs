//! The contract on the CPU, as plainly as it can be written: sort the row, and work in f64.
//!
//! The kernels are tested against it. With them it shares only validation, the uniforms, the order
//! of the stages and DRY's powers. A function here takes the request's own row, so it ignores `Request::row`.
//! If the request has a `guidance_row`, that row follows its own in the same slice. Masks, histories and
//! drafts must be on the host.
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
mod repeats;
mod report;
mod rules;
mod search;
mod speculation;

pub use judge::{Mismatch, judge};
pub use search::search;
pub use speculation::{DraftRows, verify};

use crate::api::layout::validate_vocab;
use crate::api::validate::Rules;
use crate::api::{MaskPart, TokenIds};
use crate::{Error, Finish, Request, Sample, Scored, Status};
use filters::Ranked;

/// What a request draws from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Distribution {
    /// [`Status::Ok`], or why no token is kept.
    pub status: Status,
    /// The logits after every edit.
    pub logits: Vec<f32>,
    /// The kept tokens, in rank order.
    pub kept: Vec<u32>,
    /// Every token's final probability.
    pub probabilities: Vec<f64>,
    /// Those before adaptive-p, if it is on.
    unshaped: Vec<f64>,
    temperature: f32,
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
    let vocab = rules::own_row(logits, request).len();
    let has_two_rows = request.guidance_row.is_none() || logits.len() == 2 * vocab;
    rules.require(has_two_rows, "guidance_row", "given", "absent unless the reference gets two rows in one slice")?;
    rules.request(request, validate_vocab(vocab)?, draws)?;
    rules.require(request.beams == 0, "beams", request.beams, "absent but for `reference::search`")?;
    validate_lists(request)
}

/// They must all be on the host.
fn validate_lists(request: &Request) -> Result<(), Error> {
    let rules = Rules(0);
    rules.require(request.search.is_none(), "search", "given", "absent for the reference")?;
    let buffer_mask = (0..=request.draft_count())
        .flat_map(|position| request.masks_at(position))
        .any(|part| matches!(part, MaskPart::Row(_)));
    rules.require(!buffer_mask, "mask", "in a buffer", "on the host for the reference")?;
    let buffer_scores = matches!(request.score, Some(Scored(TokenIds::Buffer { .. })));
    rules.require(!buffer_scores, "score", "in a buffer", "on the host for the reference")?;
    rules.require(request.sequence.is_none(), "sequence", "given", "absent for the reference")
}

/// The distribution at the position after `drafts`.
fn distribution_at(logits: &[f32], request: &Request, drafts: &[u32]) -> Distribution {
    let logits = edits::edited(logits, request, drafts);
    let (status, kept, temperature) = match Ranked::new(&logits) {
        Ok(ranked) => {
            let request = ranked.fixed(request, drafts.len() as u32);
            (Status::Ok, ranked.ids[ranked.kept(&request, drafts.len() as u32)].to_vec(), request.temperature)
        }
        Err(status) => (status, Vec::new(), 1.0),
    };
    Distribution::over(status, logits, kept, temperature).reshaped(request)
}

impl Distribution {
    fn over(status: Status, logits: Vec<f32>, kept: Vec<u32>, temperature: f32) -> Self {
        let mut probabilities = vec![0.0; logits.len()];
        for (&id, logprob) in kept.iter().zip(log_softmax(&logits, &kept, temperature)) {
            probabilities[id as usize] = logprob.exp();
        }
        Self { status, logits, kept, probabilities, unshaped: Vec::new(), temperature }
    }

    /// Under the request's adaptive-p, if it has that.
    fn reshaped(mut self, request: &Request) -> Self {
        let Some((target, (sum, weight))) = request.adaptive_target.zip(request.first_state().sum_and_weight()) else {
            return self;
        };
        let aim = (2.0 * f64::from(target) - f64::from(sum) / f64::from(weight)).clamp(0.0, 1.0);
        self.unshaped = self.probabilities.clone();
        let weight_of = |&id: &u32| {
            let d = (self.unshaped[id as usize] - aim).abs() / 0.3;
            (5.0 - 10.0 * d * d / (1.0 + d)).exp()
        };
        let total: f64 = self.kept.iter().map(weight_of).sum();
        self.kept.iter().for_each(|id| self.probabilities[*id as usize] = weight_of(id) / total);
        self
    }
}

/// The logprob of each of `ranked`, among just those.
fn log_softmax(logits: &[f32], ranked: &[u32], temperature: f32) -> Vec<f64> {
    let scaled = |&id: &u32| {
        let (logit, top) = (logits[id as usize], logits[ranked[0] as usize]);
        if logit == top { 0.0 } else { (f64::from(logit) - f64::from(top)) / f64::from(temperature) }
    };
    // The first weighs 1, beside which a peaked row's others would be lost.
    let log_total = ranked.iter().skip(1).map(|id| scaled(id).exp()).sum::<f64>().ln_1p();
    ranked.iter().map(|id| scaled(id) - log_total).collect()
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
    let output = [&request.output, emitted].concat();
    let ends_sequence =
        output.len() > request.min_tokens as usize && request.stop_sequences.iter().any(|ids| output.ends_with(ids));
    if output.last().is_some_and(|token| ends_sequence || request.stop_tokens.contains(token)) {
        return Some(Finish::Stop);
    }
    request.max_tokens.filter(|&most| output.len() >= most as usize).map(|_| Finish::Length)
}
