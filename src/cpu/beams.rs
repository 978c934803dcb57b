//! What a search keeps about a beam.

use crate::Finish;

/// A live beam's or a hypothesis's.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub score: f64,
    /// Among its kind, from 0.
    pub place: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub score: f64,
    /// Among equal scores: its beam's place, and its own in that beam.
    pub order: (u32, u32),
    pub parent: usize,
    pub token: u32,
    pub finish: Option<Finish>,
}
