//! The conformance suite on the CPU back end: the cases that test a GPU, and three about vectors.

#[path = "../../check/cases/mod.rs"]
#[allow(clippy::duplicate_mod)]
#[macro_use]
mod cases;
mod harness;
#[cfg(test)]
mod tests;
mod vectors;

pub use cases::Failure;
use harness::Batch;

use super::Sampler;

/// The names of the cases.
pub fn cases() -> impl Iterator<Item = &'static str> {
    cases::cases().chain(["every-length", "every-16-bit-value", "pinned-bits"])
}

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

    /// Runs one of the [`cases`].
    ///
    /// # Errors
    ///
    /// If the sampler departs from the reference, or there is no such case.
    pub fn run(&mut self, case: &str) -> Result<(), Failure> {
        pollster::block_on(async {
            match case {
                "every-length" => self.every_length().await,
                "every-16-bit-value" => self.every_16_bit_value(),
                "pinned-bits" => self.pinned_bits().await,
                _ => self.run_case(case).await,
            }
        })
    }
}
