//! The conformance suite: seeded cases that hold a GPU and its driver to the CPU reference.
//!
//! `logit-sampler check`, the test suite and the web page all run these.

/// Ends a case with a [`Failure`] unless the condition holds.
macro_rules! expect {
    ($holds:expr, $($message:tt)*) => {
        match $holds {
            true => {}
            false => return Err(Failure(format!($($message)*))),
        }
    };
}

mod batches;
mod decoding;
mod drafting;
mod harness;
mod history;
pub(crate) mod inputs;
mod outputs;
mod rows;
mod speculation;
#[cfg(test)]
mod tests;

use std::time::Duration;

use super::{Sampler, wgpu};
use crate::Dtype;

/// What a case found, with the request and the row that showed it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self(error.to_string())
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// Runs cases on one device. They share a sampler, so each kernel is compiled once.
#[derive(Debug)]
pub struct Suite {
    device: wgpu::Device,
    queue: wgpu::Queue,
    sampler: Sampler,
    /// How many of its kernels have had the time to compile.
    settled_kernels: u64,
    /// How long a step may take once they have.
    patience: Duration,
}

impl Suite {
    /// A suite for a device with at least the default limits.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let (sampler, patience) = (Sampler::new(device, queue), Duration::from_secs(60));
        Self { device: device.clone(), queue: queue.clone(), sampler, settled_kernels: 0, patience }
    }
}

macro_rules! cases {
    ($($name:literal => $case:ident($($argument:expr),*),)*) => {
        /// The names of the cases.
        pub fn cases() -> impl Iterator<Item = &'static str> {
            [$($name),*].into_iter()
        }

        impl Suite {
            /// Runs one of the [`cases`]. Outside a browser it blocks, for up to a minute a step,
            /// and ten more for each kernel that the driver has yet to compile.
            ///
            /// # Errors
            ///
            /// If the GPU departs from the reference or fails, or there is no such case.
            pub async fn run(&mut self, case: &str) -> Result<(), Failure> {
                match case {
                    $($name => self.$case($($argument),*).await,)*
                    _ => Err(Failure(format!("there is no case {case:?}"))),
                }
            }
        }
    };
}

cases! {
    "paper-examples" => paper_examples(),
    "round-thresholds" => round_thresholds(),
    "routes-f32" => routes(Dtype::F32),
    "routes-f16" => routes(Dtype::F16),
    "routes-bf16" => routes(Dtype::Bf16),
    "odd-rows" => odd_rows(),
    "extreme-values" => extreme_values(),
    "tile-edges" => tile_edges(Dtype::F32, &[1, 2, 3, 5, 255, 257, 4095, 4096, 4097, 8193, 16_383, 16_385], false),
    "largest-vocabulary" => largest_vocabulary(),
    "rare-routes" => rare_routes(),
    "other-filters" => other_filters(),
    "orders" => orders(),
    "masks-and-penalties" => masks_and_penalties(),
    "logprobs" => logprobs(),
    "history-rules" => history_rules(),
    "degenerate-histories" => degenerate_histories(),
    "adaptive-filters" => adaptive_filters(),
    "small-entropies" => small_entropies(),
    "scores" => scores(),
    "step-outputs" => step_outputs(),
    "sequences" => sequences(),
    "long-loop" => long_loop(),
    "speculation" => speculation(Dtype::F32),
    "past-the-binding-limit" => past_the_binding_limit(),
    "repeatability" => repeatability(),
    "draw-statistics" => draw_statistics(),
    "speculation-statistics" => speculation_statistics(),
    "drafting-agrees" => drafting_agrees(),
}
