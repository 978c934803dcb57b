//! The conformance suite on the CPU back end: the same cases that test a GPU.

#[path = "../../check/cases/mod.rs"]
#[allow(clippy::duplicate_mod)]
mod cases;
mod harness;
#[cfg(test)]
mod tests;

pub use cases::{Failure, cases};
use harness::Batch;

use super::Sampler;

/// Runs cases on one sampler.
#[derive(Debug)]
pub struct Suite {
    sampler: Sampler,
}

impl Suite {
    /// A suite for this sampler.
    pub fn new(sampler: Sampler) -> Self {
        Self { sampler }
    }
}
