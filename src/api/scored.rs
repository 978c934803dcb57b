use super::TokenIds;

/// Tokens whose logprob and rank a request reports, in [`Sample::scores`](super::Sample::scores).
///
/// A request that has these and nothing else to draw with or for (no seed, uniform, sequence,
/// mirostat or `top_logprobs`, and is not greedy) draws nothing, and gives no token.
///
/// ```
/// use logit_sampler::{Request, Scored};
///
/// // Row i of a prompt's logits predicts its token i + 1.
/// let prompt = [464, 3290, 318, 922];
/// let requests: Vec<_> = (0..).zip(&prompt[1..]).map(|(row, &next)| Request::new(row).score(Scored::new([next]))).collect();
/// # assert_eq!(requests[0].validate(50_257), Ok(()));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scored(pub(crate) TokenIds);

impl Scored {
    /// Tokens that are on the host.
    pub fn new(tokens: impl Into<Vec<u32>>) -> Self {
        Self(TokenIds::Host(tokens.into()))
    }

    /// `count` tokens of the batch's scored token buffer, at indices `first`, `first + stride` and
    /// so on. One that is outside the vocabulary has a logprob of negative infinity, and ranks last.
    pub fn in_buffer(first: u32, stride: u32, count: u32) -> Self {
        Self(TokenIds::Buffer { first, stride, count })
    }
}
