//! Logprobs and scores.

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

    /// Only a token that cannot be drawn has -inf.
    pub fn logprob(self, logit: f32) -> f32 {
        match self.heat.log_weight(logit) - self.log_mass {
            f64::NEG_INFINITY => f32::NEG_INFINITY,
            logprob => (logprob as f32).max(f32::MIN),
        }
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
            top = among.into_sorted(count).map(|(id, logit)| (id, self.logprob(logit))).collect();
        }
        Logprobs { logprob, rank, top }
    }
}
