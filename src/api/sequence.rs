use super::{Finish, SamplerState, Status};

/// A history. Its pool of `Sequences` creates it, and a request names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sequence {
    pub(crate) pool: u64,
    pub(crate) slot: u32,
    pub(crate) generation: u32,
    pub(crate) is_fork: bool,
}

/// Part of a sequence, read back.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SequenceUpdate {
    /// The tokens from the position that was asked for.
    pub tokens: Vec<u32>,
    /// For each of them, its logprob if it was drawn by a request that asked for logprobs.
    #[cfg_attr(feature = "serde", serde(with = "super::forms::reals"))]
    pub logprobs: Vec<Option<f32>>,
    /// The length of the whole sequence, prompt included.
    pub length: u32,
    /// Why it takes no more tokens, if so.
    pub finish: Option<Finish>,
    /// What mirostat or adaptive-p has come to, if either has drawn. A request that resumes the sequence needs it.
    pub state: Option<SamplerState>,
    /// [`Status::Ok`], or [`Status::Stale`] with no tokens.
    pub status: Status,
}
