//! The conformance suite: seeded cases that hold a GPU and its driver to the CPU reference.
//!
//! `logit-sampler check`, the test suite and the web page all run these.

mod cases;
mod harness;
#[cfg(test)]
mod tests;

use std::time::Duration;

#[allow(unused_imports, reason = "the benchmark takes one version's")]
pub(crate) use cases::inputs;
pub use cases::{Failure, cases};

use super::{Batch, Sampler, wgpu};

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

    /// Runs one of the [`cases`]. Outside a browser it blocks, for up to a minute a step,
    /// and ten more for each kernel that the driver has yet to compile.
    ///
    /// # Errors
    ///
    /// If the GPU departs from the reference or fails, or there is no such case.
    pub async fn run(&mut self, case: &str) -> Result<(), Failure> {
        self.run_case(case).await
    }
}
