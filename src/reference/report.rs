//! What a sample says beside its token: logprobs, scores and the sampler's state.

use super::edits::edited;
use super::filters::{Ranked, rank_order};
use super::rules::own_row;
use super::{Distribution, log_softmax};
use crate::api::{LogprobsOf, TokenIds};
use crate::{Finish, Logprobs, Request, Sample, SamplerState, Score, Scored, Status};

/// Some tokens in rank order, each with its logprob among just those.
struct Ranking {
    logits: Vec<f32>,
    entries: Vec<(u32, f32)>,
}

impl Ranking {
    fn new(logits: Vec<f32>, ranked: &[u32], temperature: f32) -> Self {
        let logprobs =
            log_softmax(&logits, ranked, temperature).into_iter().map(|logprob| (logprob as f32).max(f32::MIN));
        Self { entries: ranked.iter().copied().zip(logprobs).collect(), logits }
    }

    fn of_whole(raw: &[f32], temperature: f32) -> Self {
        let raw: Vec<f32> = raw.iter().map(|&logit| if logit.is_nan() { f32::NEG_INFINITY } else { logit }).collect();
        let ranked = Ranked::new(&raw).map(|ranked| ranked.ids).unwrap_or_default();
        Self::new(raw, &ranked, temperature)
    }

    fn score(&self, token: u32) -> Score {
        match self.entries.iter().position(|&(id, _)| id == token) {
            Some(place) => Score { token, logprob: self.entries[place].1, rank: place as u32 + 1 },
            // It is -inf, or a +inf took all the probability.
            None => {
                let before = (0..self.logits.len() as u32).filter(|&id| rank_order(&self.logits, id, token).is_lt());
                Score { token, logprob: f32::NEG_INFINITY, rank: before.count() as u32 + 1 }
            }
        }
    }
}

/// The sample of a row that has not failed, as far as it does not rest on a token.
pub fn scored(raw: &[f32], request: &Request) -> Sample {
    let mut sample = Sample::without_token(Status::Ok, None);
    if let Some(Scored(TokenIds::Host(tokens))) = &request.score {
        let ranking = Ranking::of_whole(own_row(raw, request), 1.0);
        sample.scores = tokens.iter().map(|&token| ranking.score(token)).collect();
    }
    sample
}

impl Distribution {
    /// The sample that says `token` came from this distribution over the row `raw`.
    pub(super) fn describe(&self, raw: &[f32], request: &Request, token: u32) -> Sample {
        let logprobs = request.top_logprobs.map(|count| {
            let ranking = match request.reported_logits() {
                LogprobsOf::Final => Ranking::new(self.logits.clone(), &self.kept, self.temperature),
                LogprobsOf::Edited => Ranking::of_whole(&self.logits, request.logprobs_temperature),
                LogprobsOf::Raw => Ranking::of_whole(own_row(raw, request), 1.0),
            };
            let Score { logprob, rank, .. } = ranking.score(token);
            Logprobs { logprob, rank, top: ranking.entries.into_iter().take(count as usize).collect() }
        });
        let prob = self.probabilities[token as usize];
        let (prob, kept) = (prob as f32, self.kept.len() as u32);
        let mut sample = Sample { token: Some(token), prob, kept, logprobs, ..scored(raw, request) };
        sample.set_state(self.state_after(request, token as usize));
        sample
    }

    fn state_after(&self, request: &Request, token: usize) -> SamplerState {
        let (before, decay) = (request.first_state(), f64::from(request.adaptive_decay));
        if let Some((tau, mu)) = request.mirostat_tau.zip(before.mu()) {
            let error = -self.probabilities[token].log2() - f64::from(tau);
            let mu = f64::from(mu) - f64::from(request.mirostat_eta) * error;
            return SamplerState::of_mirostat(mu.clamp(-1e18, 1e18) as f32);
        }
        let Some((sum, weight)) = before.sum_and_weight() else { return before };
        let (sum, weight) = (self.unshaped[token] + decay * f64::from(sum), 1.0 + decay * f64::from(weight));
        SamplerState::of_adaptive_p(sum as f32, weight as f32)
    }
}

/// What a request gives that takes no more tokens: its scores, unless its row has failed.
pub fn finished(raw: &[f32], request: &Request, finish: Finish) -> Sample {
    let has_scores = request.score.is_some() && Ranked::new(&edited(raw, request, &[])).is_ok();
    let scores = if has_scores { scored(raw, request).scores } else { Vec::new() };
    Sample { scores, ..Sample::without_token(Status::Finished, Some(finish)) }
}
