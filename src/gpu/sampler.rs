use std::sync::Arc;

use super::memory::Role;
use super::step::Runner;
use super::{Batch, Kernels, Sequences, Stats, Step, device_limits, lock, wgpu};
use crate::plan::{DeviceLimits, Resource, plan, reservation};
use crate::{Error, Reservation};

/// Turns batches of logits into tokens, on one device.
///
/// It compiles kernels and creates buffers as batches first need them, and keeps them.
/// [`reserve_for`](Self::reserve_for) does that ahead of time. Samplers on several threads may share a device.
#[derive(Debug)]
pub struct Sampler {
    pub(crate) runner: Runner,
    limits: DeviceLimits,
}

impl Sampler {
    /// A sampler on your device. The default limits are enough, and it needs no feature.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::with_kernels(&Kernels::new(device, queue))
    }

    /// A sampler that shares these kernels, on their device.
    pub fn with_kernels(kernels: &Kernels) -> Self {
        Self { runner: Runner::new(kernels.clone()), limits: device_limits(&kernels.device) }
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
    /// pass of yours. Steps may be submitted in any order, or not at all; but with more than
    /// 1,024 in flight, submit them in order or read each back in the encoder that holds it.
    ///
    /// # Errors
    ///
    /// As [`encode`](Self::encode).
    pub fn prepare(&mut self, batch: &Batch<'_>) -> Result<Step, Error> {
        let inputs = batch.inputs(self.limits)?;
        let (plan, decoder) = plan(&inputs, self.runner.stamp())?;
        let mut memory = lock(&self.runner.memory);
        let scratch = memory.shared(Role::Scratch, plan.scratch_bytes)?;
        let tokens = match batch.destination() {
            Some((buffer, offset)) => (buffer.clone(), offset),
            None => (memory.shared(Role::Tokens, plan.tokens_bytes)?, 0),
        };
        drop(memory);
        #[cfg(test)]
        if self.runner.kernels.junk {
            let byte = [0xff, 0x01, 0x7e][plan.upload.words() / 4 % 3];
            self.runner.kernels.queue.write_buffer(&scratch, 0, &vec![byte; plan.scratch_bytes as usize]);
        }
        let work = self.runner.load(&plan, |resource| match resource {
            Resource::Scratch => Some(&scratch),
            Resource::Tokens => Some(&tokens.0),
            other => batch.buffer(other),
        })?;
        inputs.count_steps();
        Ok(Step { work, decoder: Arc::new(decoder), tokens, scratch_bytes: plan.scratch_bytes })
    }

    /// Compiles and runs each kernel that the reservation's batches can need, and creates their
    /// buffers. It submits to the queue and, outside a browser, blocks.
    ///
    /// To do the slow part on another thread, or to see its progress, call [`Kernels::warm`] first.
    ///
    /// # Errors
    ///
    /// If the reservation is past the [`limits`](crate::limits), if memory runs out, or if the
    /// device is lost.
    pub fn reserve_for(&mut self, reservation: &Reservation) -> Result<(), Error> {
        let sizes = reservation::sizes(reservation, self.limits)?;
        self.runner.reserve(sizes.upload, sizes.results, reservation.in_flight)?;
        for (role, size) in [(Role::Scratch, sizes.scratch), (Role::Tokens, sizes.tokens)] {
            lock(&self.runner.memory).reserve(role, size, 1)?;
        }
        self.runner.kernels.warm(reservation, |_, _| ())
    }

    /// As [`reserve_for`](Self::reserve_for), for batches as large as this one whose requests are of
    /// the same kinds, at any settings. It records nothing of the batch.
    ///
    /// # Errors
    ///
    /// As [`encode`](Self::encode).
    pub fn reserve(&mut self, largest: &Batch<'_>, in_flight: usize) -> Result<(), Error> {
        let inputs = largest.inputs(self.limits)?;
        plan(&inputs, 0)?;
        let like = reservation::reservation_like(&inputs).in_flight(in_flight.try_into().unwrap_or(u32::MAX));
        if let Some(rows) = inputs.draft_rows {
            self.runner.kernels.warm(&Reservation { dtype: rows.layout.dtype, ..like.clone() }, |_, _| ())?;
        }
        largest.pool().map_or(Ok(()), Sequences::warm)?;
        self.reserve_for(&like)
    }

    /// Gives back every buffer that no step or readback holds, reserved ones included.
    pub fn trim(&mut self) {
        lock(&self.runner.memory).trim();
    }

    /// The kernels that it compiles and runs, to warm or to share.
    pub fn kernels(&self) -> &Kernels {
        &self.runner.kernels
    }

    /// What the sampler has created so far.
    pub fn stats(&self) -> Stats {
        self.runner.stats()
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
        let layout = crate::Layout::of_whole_rows(logits, vocab)?;
        let buffer = lock(&self.runner.memory).lease(Role::Logits, size_of_val(logits) as u64)?;
        let mut encoder = self.runner.kernels.device.create_command_encoder(&Default::default());
        let mut readback =
            self.encode(&mut encoder, &Batch::new(&buffer, layout, requests))?.read_back(&mut encoder)?;
        super::catching(&self.runner.kernels.device, || {
            self.runner.kernels.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(logits))
        })
        .map_err(|error| super::refused("the logits", error))?;
        self.runner.kernels.queue.submit([encoder.finish()]);
        readback.wait(std::time::Duration::from_secs(600))
    }
}
