use super::Request;

/// What mirostat or adaptive-p carries from one draw to the next.
///
/// A [`Sample`](super::Sample) reports it, and so does a read of a sequence. Give it back as a request's
/// [`state`](Request#structfield.state), and the request draws what it would have. Its words are mirostat's
/// mu, and then adaptive-p's sum and weight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SamplerState(pub [Option<f32>; 3]);

impl SamplerState {
    pub(crate) const WORDS: usize = 3;

    pub(crate) const fn of_mirostat(mu: f32) -> Self {
        Self([Some(mu), None, None])
    }

    pub(crate) const fn of_adaptive_p(sum: f32, weight: f32) -> Self {
        Self([None, Some(sum), Some(weight)])
    }

    pub(crate) fn mu(self) -> Option<f32> {
        self.0[0]
    }

    /// Of the drawn tokens' probabilities, each decayed by its age.
    pub(crate) fn sum_and_weight(self) -> Option<(f32, f32)> {
        self.0[1].zip(self.0[2])
    }

    /// Its own words, and `other`'s where it has none.
    pub(crate) fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word].or(other.0[word])))
    }

    /// `newer`'s values, for just the words that it has itself.
    pub(crate) fn updated_by(self, newer: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word].map(|own| newer.0[word].unwrap_or(own))))
    }

    pub(crate) fn if_any(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

impl Request {
    pub(crate) fn carries_state(&self) -> bool {
        self.mirostat_tau.is_some() || self.adaptive_target.is_some()
    }

    /// The words that it uses, as they are unless a sequence has its own.
    pub(crate) fn first_state(&self) -> SamplerState {
        let weight = 1.0 / (1.0 - self.adaptive_decay);
        let fresh = match (self.mirostat_tau, self.adaptive_target) {
            (Some(tau), _) => SamplerState::of_mirostat(self.mirostat_mu.unwrap_or(2.0 * tau)),
            (_, Some(target)) => SamplerState::of_adaptive_p(target * weight, weight),
            _ => SamplerState::default(),
        };
        fresh.updated_by(self.state.unwrap_or_default())
    }
}
