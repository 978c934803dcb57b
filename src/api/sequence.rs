use super::{Finish, Status};

/// A history on the GPU. Its pool of `Sequences` creates it, and a request names it.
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
pub struct SequenceUpdate {
    /// The tokens from the position that was asked for.
    pub tokens: Vec<u32>,
    /// For each of them, its logprob if it was drawn by a request that asked for logprobs.
    pub logprobs: Vec<Option<f32>>,
    /// The length of the whole sequence, prompt included.
    pub length: u32,
    /// Why it takes no more tokens, if so.
    pub finish: Option<Finish>,
    /// [`Status::Ok`], or [`Status::Stale`] with no tokens.
    pub status: Status,
}
