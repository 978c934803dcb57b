//! Logprobs and ranks among some tokens.

use super::passes::{Heat, mass};
use super::survivors::Survivors;
use crate::{Logprobs, Score};

/// Turns logits into logprobs.
#[derive(Clone, Copy)]
pub struct Softmax {
    heat: Heat,
    log_mass: f64,
}

impl Softmax {
    pub fn of(survivors: &Survivors<'_>, temperature: f32) -> Self {
        let heat = survivors.heat(temperature);
        Self { heat, log_mass: libm::log(mass(survivors.scanned(), heat)) }
    }

    /// In bits, and as precise for an unlikely token as for any.
    pub fn surprise(self, logit: f32) -> f64 {
        (self.log_mass - self.heat.log_weight(logit)) * std::f64::consts::LOG2_E
    }

    /// Only a token that cannot be drawn has -inf.
    pub fn logprob(self, logit: f32) -> f32 {
        let is_outranked = self.heat.top == f32::INFINITY && logit < self.heat.top;
        if logit == f32::NEG_INFINITY || is_outranked {
            return f32::NEG_INFINITY;
        }
        ((self.heat.log_weight(logit) - self.log_mass) as f32).max(f32::MIN)
    }

    /// The logit whose logprob at a temperature of 1 is zero, or zero if there is none.
    pub fn origin(self) -> f32 {
        Some((f64::from(self.heat.top) + self.log_mass) as f32).filter(|origin| origin.is_finite()).unwrap_or(0.0)
    }

    /// `token` may be outside the vocabulary.
    pub fn score(self, among: &Survivors<'_>, token: u32) -> Score {
        match among.place_of(token) {
            Some(place) => Score { token, logprob: self.logprob(among.logit(place)), rank: among.rank(place) },
            None => Score { token, logprob: f32::NEG_INFINITY, rank: among.places() as u32 + 1 },
        }
    }

    pub fn logprobs(self, mut among: Survivors<'_>, token: u32, count: u32) -> Logprobs {
        let Score { logprob, rank, .. } = self.score(&among, token);
        let mut top = Vec::new();
        if count > 0 {
            among.yield_to_infinity();
            among.keep_best(count, false);
            top = among.sorted().map(|(id, logit)| (id, self.logprob(logit))).collect();
        }
        Logprobs { logprob, rank, top }
    }
}
