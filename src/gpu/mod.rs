//! The thin layer that runs plans on wgpu. It is compiled once for each supported major version,
//! and reaches its own as `super::wgpu`.

mod adapter;
mod batch;
mod kernels;
pub(crate) mod memory;
pub(crate) mod pool;
mod program;
mod readback;
mod roster;
mod sampler;
mod sequences;
mod stats;
mod step;
#[cfg(not(target_family = "wasm"))]
mod waiting;
pub(crate) mod watcher;

pub use adapter::Gpu;
pub use batch::Batch;
pub use kernels::Kernels;
pub use readback::Readback;
pub use roster::Roster;
pub use sampler::Sampler;
pub use sequences::Sequences;
pub use stats::Stats;
pub use step::Step;

use super::wgpu;
use crate::plan::DeviceLimits;

#[cfg(not(target_family = "wasm"))]
const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Gpu, Batch<'_>, Kernels, Roster, Sampler, Sequences, Step, Readback<Vec<crate::Sample>>)>();
};

pub(crate) fn device_limits(device: &wgpu::Device) -> DeviceLimits {
    let limits = device.limits();
    DeviceLimits::new(
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
        limits.min_storage_buffer_offset_alignment.max(limits.min_uniform_buffer_offset_alignment),
        limits.max_compute_workgroups_per_dimension,
        device.adapter_info().device_type == wgpu::DeviceType::Cpu,
    )
}

/// Runs `create`, and catches what wgpu would otherwise send to the device's error handler.
/// A browser reports too late for this; there the stamp on the results shows the failure, and the
/// reason is left for the caller's own error scope or handler.
fn catching<T>(device: &wgpu::Device, create: impl FnOnce() -> T) -> Result<T, wgpu::Error> {
    use std::task::{Context, Poll, Waker};
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};

    if cfg!(target_family = "wasm") {
        return Ok(create());
    }
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let mut outcome = Ok(create());
    for scope in scopes.into_iter().rev() {
        if let Poll::Ready(Some(error)) = std::pin::pin!(scope.pop()).poll(&mut Context::from_waker(Waker::noop())) {
            outcome = Err(error);
        }
    }
    outcome
}

/// wgpu reports nothing that goes wrong on a lost device, and the device's one callback for a loss
/// is the application's. So a device is lost if it does not object to a sampler with a negative level of detail.
pub(super) fn must_be_alive(device: &wgpu::Device) -> Result<(), crate::Error> {
    let invalid = wgpu::SamplerDescriptor { lod_min_clamp: -1.0, ..Default::default() };
    let lost = cfg!(not(target_family = "wasm")) && catching(device, || device.create_sampler(&invalid)).is_ok();
    if lost { Err(crate::Error::DeviceLost) } else { Ok(()) }
}

fn refused(what: &'static str, error: impl ToString) -> crate::Error {
    crate::Error::Refused { what, message: error.to_string().split_whitespace().collect::<Vec<_>>().join(" ") }
}

/// No code here panics while it holds a lock, and a caller's panic cannot harm what one guards.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
