/// An intermediate result, as f32 values on the GPU, request after request.
///
/// All of them come after a request's mask, biases, penalties and bans. A failed row gives probabilities
/// of zero, and masked and sorted logits of negative infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(rename_all = "camelCase"))]
pub enum Output {
    /// Each logit over `temperature`, without its dynamic range. Zero leaves them as they are.
    ScaledLogits,
    /// The softmax of the scaled logits, before any filter.
    Softmax,
    /// The unscaled logits, with negative infinity outside the kept set.
    MaskedLogits,
    /// The distribution that the token is drawn from.
    Probabilities,
    /// The k highest unscaled logits in rank order, then their k ids as `u32`s. A row with fewer
    /// tokens is padded with negative infinity and the fallback token.
    SortedTopK(u32),
}

impl Output {
    /// The 32-bit values that one request takes.
    pub fn values_per_request(self, vocab: u32) -> u64 {
        match self {
            Self::SortedTopK(k) => 2 * u64::from(k),
            _ => vocab.into(),
        }
    }
}
