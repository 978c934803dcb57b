use std::sync::Arc;

use super::memory::Role;
use super::step::Runner;
use super::{Batch, Step, device_limits, lock, wgpu};
use crate::Error;
use crate::plan::{DeviceLimits, Resource, plan};

/// Turns batches of logits into tokens, on one device.
///
/// It compiles kernels and creates buffers as batches first need them, and keeps them.
/// [`reserve`](Self::reserve) does that ahead of time. Samplers on several threads may share a device.
#[derive(Debug)]
pub struct Sampler {
    pub(crate) runner: Runner,
    limits: DeviceLimits,
}

/// What a [`Sampler`] has created. None of it grows once the sampler is warm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernel variants compiled.
    pub pipelines: u64,
    /// Buffers created, including those since replaced.
    pub buffers: u64,
    /// The size of the buffers that it holds now.
    pub bytes: u64,
}

impl Sampler {
    /// A sampler on your device. The default limits are enough, and it needs no feature.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self { runner: Runner::new(device, queue), limits: device_limits(device) }
    }

    /// Records a batch into `encoder`, in a compute pass of its own.
    ///
    /// # Errors
    ///
    /// If a request, a layout or a buffer is wrong or too large, if memory runs out, or if the device
    /// is lost. Nothing is recorded then.
    pub fn encode(&mut self, encoder: &mut wgpu::CommandEncoder, batch: &Batch<'_>) -> Result<Step, Error> {
        let step = self.prepare(batch)?;
        step.work.encode(encoder);
        Ok(step)
    }

    /// Checks a batch and queues the upload of its parameters, for [`Step::record`] to put into a
    /// pass of yours. Steps may be submitted in any order, or not at all.
    ///
    /// # Errors
    ///
    /// As [`encode`](Self::encode).
    pub fn prepare(&mut self, batch: &Batch<'_>) -> Result<Step, Error> {
        let (plan, layout) = plan(&batch.inputs(self.limits)?, self.runner.stamp())?;
        let mut memory = lock(&self.runner.memory);
        let scratch = memory.shared(Role::Scratch, plan.scratch_bytes)?;
        let tokens = match batch.buffer(Resource::Output) {
            Some(buffer) => buffer.clone(),
            None => memory.shared(Role::Tokens, plan.output_bytes)?,
        };
        drop(memory);
        let work = self.runner.load(&plan, |resource| match resource {
            Resource::Scratch => Some(&scratch),
            Resource::Output => Some(&tokens),
            other => batch.buffer(other),
        })?;
        let scratch_bytes = plan.scratch_bytes;
        Ok(Step { work, layout: Arc::new(layout), tokens: (tokens, batch.destination_offset()), scratch_bytes })
    }

    /// Creates all that `in_flight` steps and their readbacks need, for this batch or for any
    /// that has only some of its requests. It records nothing.
    ///
    /// # Errors
    ///
    /// As [`encode`](Self::encode).
    pub fn reserve(&mut self, largest: &Batch<'_>, in_flight: usize) -> Result<(), Error> {
        for dispatch in plan(&largest.inputs(self.limits)?, 0)?.0.dispatches {
            for variant in dispatch.variant.and_plainer() {
                self.runner.pipelines.get(variant)?;
            }
        }
        let held = (0..in_flight).map(|_| self.prepare(largest).and_then(|step| Ok((step.work.staging()?, step))));
        held.collect::<Result<Vec<_>, _>>().map(drop)
    }

    /// What the sampler has created so far.
    pub fn stats(&self) -> Stats {
        let memory = lock(&self.runner.memory);
        Stats { pipelines: self.runner.pipelines.count(), buffers: memory.created, bytes: memory.bytes() }
    }
}

/// For logits on the host. Unlike the rest, these block.
#[cfg(not(target_family = "wasm"))]
impl Sampler {
    /// A sampler on the device that [`Gpu::open`](super::Gpu::open) chooses.
    ///
    /// # Errors
    ///
    /// As [`Gpu::open`](super::Gpu::open).
    pub fn open() -> Result<Self, Error> {
        let gpu = pollster::block_on(super::Gpu::open())?;
        Ok(Self::new(&gpu.device, &gpu.queue))
    }

    /// Uploads rows of `vocab` logits each, submits the requests and waits for them, for up to
    /// ten minutes.
    ///
    /// # Errors
    ///
    /// If `logits` is not a whole number of rows, and as [`encode`](Self::encode) and
    /// [`Readback::wait`](super::Readback::wait).
    pub fn sample(
        &mut self,
        logits: &[f32],
        vocab: usize,
        requests: &[crate::Request],
    ) -> Result<Vec<crate::Sample>, Error> {
        let columns = crate::api::layout::validate_vocab(vocab)?;
        if !logits.len().is_multiple_of(vocab) {
            return Err(Error::argument(
                "the number of logits",
                logits.len(),
                format!("a multiple of the vocabulary, {vocab}"),
            ));
        }
        let layout =
            crate::Layout::new(crate::Dtype::F32, u32::try_from(logits.len() / vocab).unwrap_or(u32::MAX), columns);
        let buffer = lock(&self.runner.memory).lease(Role::Logits, size_of_val(logits) as u64)?;
        let mut encoder = self.runner.device.create_command_encoder(&Default::default());
        let mut readback =
            self.encode(&mut encoder, &Batch::new(&buffer, layout, requests))?.read_back(&mut encoder)?;
        super::catching(&self.runner.device, || {
            self.runner.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(logits))
        })
        .map_err(|error| super::refused("the logits", error))?;
        self.runner.queue.submit([encoder.finish()]);
        readback.wait(std::time::Duration::from_secs(600))
    }
}
