//! The tests of the library run on the oldest wgpu whose feature is on.

#![allow(dead_code)]

use std::time::Duration;

use self::wgpu::util::DeviceExt;
#[cfg(feature = "wgpu-29")]
pub use logit_sampler::wgpu_29::*;
#[cfg(all(feature = "wgpu-30", not(feature = "wgpu-29")))]
pub use logit_sampler::wgpu_30::*;
#[cfg(not(any(feature = "wgpu-30", feature = "wgpu-29")))]
pub use logit_sampler::wgpu_31::*;
use logit_sampler::{Dtype, Layout, Sample};

pub const PATIENCE: Duration = Duration::from_secs(120);

/// Four rows of six logits, whose likeliest tokens are 1, 2, 3 and 4.
pub const LAYOUT: Layout = Layout::new(Dtype::F32, 4, 6).row_stride(8);

pub fn staircase() -> Vec<f32> {
    (0..32).map(|index| if index % 8 == index / 8 + 1 { 2.0 } else { (index % 8) as f32 / 10.0 }).collect()
}

pub fn tokens_of(samples: &[Sample]) -> Vec<u32> {
    samples.iter().map(|sample| sample.token.unwrap()).collect()
}

pub struct Bench {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub sampler: Sampler,
    pub logits: wgpu::Buffer,
}

impl Bench {
    pub fn new() -> Self {
        let Gpu { device, queue, .. } = pollster::block_on(Gpu::open()).unwrap();
        Self { sampler: Sampler::new(&device, &queue), logits: storage(&device, &staircase()), device, queue }
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub fn submit(&self, encoder: wgpu::CommandEncoder) {
        self.queue.submit([encoder.finish()]);
    }

    pub fn run(&mut self, batch: &Batch<'_>) -> Result<Vec<Sample>, logit_sampler::Error> {
        let mut encoder = self.encoder();
        let mut readback = self.sampler.encode(&mut encoder, batch)?.read_back(&mut encoder)?;
        self.submit(encoder);
        readback.wait(PATIENCE)
    }

    pub fn download(&self, buffer: &wgpu::Buffer) -> Vec<u32> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: buffer.size(),
            usage,
            mapped_at_creation: false,
        });
        let mut encoder = self.encoder();
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., Result::unwrap);
        self.submit(encoder);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        let view = staging.get_mapped_range(..);
        #[cfg(not(feature = "wgpu-29"))]
        let view = view.unwrap();
        bytemuck::pod_collect_to_vec(&view)
    }
}

pub fn storage<T: bytemuck::Pod>(device: &wgpu::Device, values: &[T]) -> wgpu::Buffer {
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(values),
        usage,
    })
}
