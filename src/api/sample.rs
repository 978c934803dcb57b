use std::mem::take;

use super::{Beam, SamplerState};

/// Whether a request gave a token.
///
/// The discriminants are those of the status bits on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
pub enum Status {
    /// A token was drawn.
    Ok = 1,
    /// The row holds a NaN that is not masked, banned or padding; or a draft's probability is not from 0 to 1.
    Nan = 2,
    /// Every token is negative infinity, masked or banned.
    Empty = 3,
    /// The sequence had finished already. [`Sample::finish`] says why.
    Finished = 4,
    /// The GPU does not hold this sequence: the encoder that created it did not run first.
    Stale = 5,
}

impl Status {
    /// That of a search which has come so far.
    pub(crate) fn after(finish: Option<Finish>) -> Self {
        match finish {
            Some(Finish::Nan) => Self::Nan,
            Some(Finish::Empty) => Self::Empty,
            _ => Self::Ok,
        }
    }
}

/// Why a sequence takes no more tokens.
///
/// The discriminants are those of the finish bits on the GPU, where 0 means that it goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
pub enum Finish {
    /// It drew a stop token or ended a stop sequence, and that token is its last.
    Stop = 1,
    /// It reached `max_tokens`.
    Length = 2,
    /// It reached its pool's capacity, or was given more tokens than fit.
    Full = 3,
    /// One of its rows had [`Status::Nan`].
    Nan = 4,
    /// One of its rows had [`Status::Empty`].
    Empty = 5,
}

/// What one request gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Sample {
    /// Whether there is a token, and if not, why.
    pub status: Status,
    /// The drawn token, if the status is [`Status::Ok`].
    pub token: Option<u32>,
    /// The probability with which it was drawn, or 0. After a rejected draft it is still the target's.
    pub prob: f32,
    /// How many tokens passed the filters, or 0.
    pub kept: u32,
    /// Set once the request's stop rules, or its sequence, allow no further token.
    pub finish: Option<Finish>,
    /// Present if the request asked and there is a token. Beside an [`Output`](super::Output) that
    /// comes without tokens, the likeliest token stands in for the drawn one.
    pub logprobs: Option<Logprobs>,
    /// One for each of the request's [`Scored`](super::Scored) tokens, unless its row failed or its
    /// sequence is stale. A finished request has them too, so `max_tokens` of 0 only scores.
    pub scores: Vec<Score>,
    /// Mirostat's mu after this draw, as `state` has it.
    pub mirostat_mu: Option<f32>,
    /// What mirostat or adaptive-p has come to. Pass it to the next request, unless a sequence carries it.
    pub state: Option<SamplerState>,
    /// The accepted drafts that come before `token`.
    pub accepted: Vec<Sample>,
    /// For a tree of drafts, which of its tokens those are.
    pub path: Vec<u32>,
    /// For a search, which has no `token`, its live beams by index. `finish` says whether it is done.
    pub beams: Vec<Beam>,
}

impl Sample {
    pub(crate) fn without_token(status: Status, finish: Option<Finish>) -> Self {
        Self {
            status,
            token: None,
            prob: 0.0,
            kept: 0,
            finish,
            logprobs: None,
            scores: Vec::new(),
            mirostat_mu: None,
            state: None,
            accepted: Vec::new(),
            path: Vec::new(),
            beams: Vec::new(),
        }
    }

    pub(crate) fn set_state(&mut self, state: SamplerState) {
        (self.state, self.mirostat_mu) = (state.if_any(), state.mu());
    }

    /// Drops the tokens after its `nth`.
    pub(crate) fn end_on(&mut self, nth: usize, finish: Finish) {
        if let Some(last) = self.accepted.split_off(nth).into_iter().next() {
            self.path.truncate(nth);
            *self = Self { accepted: take(&mut self.accepted), path: take(&mut self.path), ..last };
        }
        self.finish = Some(finish);
    }

    /// Which of the request's rows each accepted draft was drawn from, and then its own token.
    pub fn positions(&self) -> impl Iterator<Item = u32> + '_ {
        let after = |nth: usize| self.path.get(nth).map_or(nth as u32, |&node| node) + 1;
        std::iter::once(0).chain((0..self.accepted.len()).map(after))
    }

    /// All the tokens that the request emitted: its accepted drafts, then its own.
    pub fn tokens(&self) -> impl Iterator<Item = u32> + '_ {
        self.accepted.iter().chain([self]).filter_map(|sample| sample.token)
    }
}

/// Natural logs of probabilities, under the raw logits or the final distribution.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Logprobs {
    /// The drawn token's.
    #[cfg_attr(feature = "serde", serde(with = "super::forms::real"))]
    pub logprob: f32,
    /// The drawn token's place in rank order, from 1.
    pub rank: u32,
    /// (token, logprob) in rank order. Tokens of probability zero are left out.
    #[cfg_attr(feature = "serde", serde(with = "super::forms::top"))]
    pub top: Vec<(u32, f32)>,
}

/// How likely the raw logits make a given token.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Score {
    /// The token that was asked about.
    pub token: u32,
    /// The natural log of its probability.
    #[cfg_attr(feature = "serde", serde(with = "super::forms::real"))]
    pub logprob: f32,
    /// Its place in rank order, from 1.
    pub rank: u32,
}
