//! Brings one step's logits to the host as cheaply as wgpu allows: one copy into a buffer that is
//! reused, and read where it is mapped.

use std::time::Duration;

use anyhow::Result;
use logit_sampler::bench::{Case, Window};
use logit_sampler::{Gpu, wgpu};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Readback<'a> {
    gpu: &'a Gpu,
    staging: wgpu::Buffer,
}

impl<'a> Readback<'a> {
    pub fn new(gpu: &'a Gpu, case: Case) -> Self {
        let staging = gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("logits on the host"),
            size: u64::from(case.batch) * u64::from(case.vocab) * case.dtype.size(),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        Self { gpu, staging }
    }

    /// Lends the window's rows to `read`.
    pub fn with_rows<T>(&self, window: &Window, read: impl FnOnce(&[&[f32]]) -> Result<T>) -> Result<T> {
        let Self { gpu, staging } = self;
        let (first_byte, _) = window.bytes();
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&window.buffer, first_byte, staging, 0, staging.size());
        // A mapping that fails is reported by `get_mapped_range`.
        encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, .., drop);
        let submission_index = gpu.queue.submit([encoder.finish()]);
        gpu.device.poll(wgpu::PollType::Wait { submission_index, timeout: Some(PATIENCE) })?;

        let mapped = staging.get_mapped_range(..)?;
        let outcome = read(&Vec::from_iter(bytemuck::cast_slice(&mapped).chunks(window.layout.vocab as usize)));
        drop(mapped);
        staging.unmap();
        outcome
    }
}
