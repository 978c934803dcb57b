//! The workloads, inputs and timing that `logit-sampler bench`, the criterion benches and the
//! peers share. It is not part of the public API, and may change in any release.

#![allow(missing_docs)]

mod clock;
mod cpu_rig;
mod floor;
mod inputs;
mod problem;
mod rig;
mod workload;

#[cfg(feature = "check")]
pub use crate::check::inputs::{RareRow, rare_rows};
pub use clock::{Measurement, Spread, Timing};
pub use cpu_rig::CpuRig;
pub use inputs::{Window, real_rows, stretch};
pub use problem::Case;
pub use rig::Rig;
pub use workload::Workload;

/// The name and the WGSL of every variant, for the cost report.
pub fn variants() -> impl Iterator<Item = (String, String)> {
    crate::kernels::Variant::all().into_iter().map(|variant| (variant.name(), variant.source()))
}

/// A sampler that runs what `rewrite` makes of each variant's name and WGSL.
pub fn rewriting_sampler(gpu: &crate::Gpu, rewrite: fn(&str, String) -> String) -> crate::Sampler {
    let mut kernels = crate::Kernels::new(&gpu.device, &gpu.queue);
    kernels.rewrite = rewrite;
    crate::Sampler::with_kernels(&kernels)
}

/// The name of each dispatch's variant.
pub fn variants_of(step: &crate::Step) -> impl Iterator<Item = String> {
    step.variants().map(crate::kernels::Variant::name)
}
