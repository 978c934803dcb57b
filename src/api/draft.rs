use super::{Mask, TokenIds};

/// What a draft model's probability may be. Rounding can take a certain token's past 1.
pub(crate) const PROBABILITIES: std::ops::RangeInclusive<f32> = 0.0..=1.0 + 1.0 / 1024.0;

/// Draft tokens for speculative decoding.
///
/// A draft is accepted while u × d < t, where t and d are its final probabilities under the target
/// and the draft model. The first that fails is replaced by a draw from max(target − draft, 0);
/// if none fails, the last row gives one more token.
///
/// With [`parents`](#structfield.parents) the tokens are a tree. The target then draws at the root as it would
/// without drafts, and again at each child that holds the token that it drew.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Draft {
    pub(crate) tokens: TokenIds,
    /// The first of this draft's n rows among the batch's draft logits or probabilities.
    /// Without rows each draft token has probability 1, as from a greedy or n-gram draft.
    pub row: Option<u32>,
    /// The n uniforms that accept the drafts. They go before the seed's.
    pub uniforms: Vec<f64>,
    /// A mask for each of the n + 1 positions.
    pub masks: Vec<Mask>,
    /// For each token, the earlier one that it follows, or `None` if it follows the history. The logits after
    /// token i are in the request's row i + 1. A draw at depth d uses the uniforms of `step` + d.
    pub parents: Vec<Option<u32>>,
}

impl Draft {
    /// Tokens that are on the host.
    pub fn new(tokens: impl Into<Vec<u32>>) -> Self {
        Self::of(TokenIds::Host(tokens.into()))
    }

    /// `count` tokens of the batch's draft token buffer, at indices `first`, `first + stride` and
    /// so on. One that is outside the vocabulary is rejected.
    pub fn in_buffer(first: u32, stride: u32, count: u32) -> Self {
        Self::of(TokenIds::Buffer { first, stride, count })
    }

    fn of(tokens: TokenIds) -> Self {
        Self { tokens, row: None, uniforms: Vec::new(), masks: Vec::new(), parents: Vec::new() }
    }

    /// The tokens of a tree that lead to this position, from the last back to the first.
    pub(crate) fn path_back(&self, position: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(position.checked_sub(1), |&node| self.parents[node as usize])
    }

    /// The position that a tree's token follows.
    pub(crate) fn position_before(&self, node: u32) -> u32 {
        self.parents[node as usize].map_or(0, |parent| parent + 1)
    }

    setters!(optional row: u32);
    setters!(lists uniforms: f64, masks: Mask, parents: Option<u32>);
}
