//! How the cases reach a GPU.

use super::super::gpu::device_limits;
use super::super::gpu::memory::{self, Role};
use super::super::gpu::pool::Pool;
use super::super::{Batch, Readback, Sequences, Step, wgpu};
use super::Suite;
use super::cases::Outcome;

impl Suite {
    pub(super) fn buffer(&self, contents: &[u8]) -> wgpu::Buffer {
        let buffer = self.empty(contents.len() as u64);
        self.write(&buffer, 0, contents);
        buffer
    }

    pub(super) fn empty(&self, size: u64) -> wgpu::Buffer {
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub(super) fn write(&self, buffer: &wgpu::Buffer, offset: u64, contents: &[u8]) {
        self.queue.write_buffer(buffer, offset, contents);
    }

    pub(super) fn binding_bytes(&self) -> u64 {
        device_limits(&self.device).binding_bytes
    }

    pub(super) fn pool(&self, count: u32, capacity: u32) -> Outcome<Sequences> {
        Ok(Sequences::with_kernels(self.sampler.kernels(), count, capacity)?)
    }

    pub(super) fn encode(&mut self, encoder: &mut wgpu::CommandEncoder, batch: &Batch<'_>) -> Outcome<Step> {
        Ok(self.sampler.encode(encoder, batch)?)
    }

    pub(super) fn submit_without_waiting(&self, encoder: wgpu::CommandEncoder) {
        self.queue.submit([encoder.finish()]);
    }

    pub(super) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub(super) async fn submit<T>(&mut self, encoder: wgpu::CommandEncoder, readback: Readback<T>) -> Outcome<T> {
        self.submit_without_waiting(encoder);
        let patience = self.patience + self.sampler.kernels().time_to_compile(&mut self.settled_kernels);
        #[cfg(target_family = "wasm")]
        return Ok((patience, readback.await?).1);
        #[cfg(not(target_family = "wasm"))]
        return Ok({ readback }.wait(patience)?);
    }

    pub(super) async fn download(&mut self, buffer: &wgpu::Buffer) -> Outcome<Vec<u32>> {
        let staging = memory::create(&self.device, Role::Staging, buffer.size())?;
        let mut encoder = self.encoder();
        let copy = Box::new(|words: &[u32]| Ok(words.to_vec()));
        let readback = Readback::start(
            &self.sampler.kernels().watcher,
            &mut encoder,
            Pool::default().add(buffer, buffer.size()),
            Pool::default().add(&staging, staging.size()),
            buffer.size(),
            copy,
        );
        self.submit(encoder, readback).await
    }
}
