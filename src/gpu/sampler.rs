use std::sync::{Arc, Weak};

use super::memory::Role;
use super::pool::Lease;
use super::roster::Planned;
use super::step::{Runner, Source};
use super::{Batch, Kernels, Sequences, Stats, Step, device_limits, lock, wgpu};
use crate::plan::{DeviceLimits, Inputs, Planner, Resource, reservation};
use crate::{Error, Reservation};

/// Turns batches of logits into tokens, on one device.
///
/// It compiles kernels and creates buffers as batches first need them, and keeps them.
/// [`reserve_for`](Self::reserve_for) does that ahead of time. Samplers on several threads may share a device.
#[derive(Debug)]
pub struct Sampler {
    pub(crate) runner: Runner,
    planner: Planner,
    limits: DeviceLimits,
}

impl Sampler {
    /// A sampler on your device. The default limits are enough, and it needs no feature.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::with_kernels(&Kernels::new(device, queue))
    }

    /// A sampler that shares these kernels, on their device.
    pub fn with_kernels(kernels: &Kernels) -> Self {
        Self {
            runner: Runner::new(kernels.clone()),
            planner: Planner::default(),
            limits: device_limits(&kernels.device),
        }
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
        let Some(roster) = batch.roster else {
            self.planner.plan(&inputs)?;
            return step_of(&mut self.runner, &mut self.planner, None, batch, &inputs);
        };
        let Planned { planner, upload } = &mut *lock(&roster.planned);
        let is_ours = |(_, memory): &(_, Weak<_>)| memory.as_ptr() == Arc::as_ptr(&self.runner.memory);
        if !upload.as_ref().is_some_and(is_ours) || !planner.serves(&inputs)? {
            *upload = None;
            planner.plan(&inputs)?;
        }
        let step = step_of(&mut self.runner, planner, upload.as_ref().map(|(lease, _)| lease), batch, &inputs)?;
        upload.get_or_insert_with(|| (step.work.upload.clone(), Arc::downgrade(&self.runner.memory)));
        Ok(step)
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
        // A roster holds on to one more.
        lock(&self.runner.memory).reserve(Role::Upload, sizes.upload, reservation.in_flight.saturating_add(1))?;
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
        self.planner.plan(&inputs)?;
        let like = reservation::reservation_like(&inputs).in_flight(in_flight.try_into().unwrap_or(u32::MAX));
        if let Some(rows) = inputs.draft_rows {
            self.runner.kernels.warm(&Reservation { dtype: rows.layout.dtype, ..like.clone() }, |_, _| ())?;
        }
        largest.pool().map_or(Ok(()), Sequences::warm)?;
        self.reserve_for(&like)
    }

    /// Gives back every buffer that no step, readback or roster holds, reserved ones included. It also lets go of
    /// your buffers: the bind groups of one that several steps have used are kept for eight steps more.
    pub fn trim(&mut self) {
        self.planner = Planner::default();
        self.runner.trim();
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

/// `uploaded` is where an earlier step has left the plan.
fn step_of(
    runner: &mut Runner,
    planner: &mut Planner,
    uploaded: Option<&Lease>,
    batch: &Batch<'_>,
    inputs: &Inputs<'_>,
) -> Result<Step, Error> {
    let stamp = runner.stamp();
    planner.fill_in(inputs, stamp);
    let plan = &planner.plan;
    let mut memory = lock(&runner.memory);
    let scratch = memory.shared(Role::Scratch, plan.scratch_bytes)?;
    let tokens = match batch.destination() {
        Some((buffer, offset)) => (buffer.clone(), offset),
        None => (memory.shared(Role::Tokens, plan.tokens_bytes)?, 0),
    };
    drop(memory);
    #[cfg(test)]
    if runner.kernels.junk {
        let byte = [0xff, 0x01, 0x7e][plan.upload.words() / 4 % 3];
        runner.kernels.queue.write_buffer(&scratch, 0, &vec![byte; plan.scratch_bytes as usize]);
    }
    let mut buffers = batch.buffers;
    buffers[Resource::Scratch as usize] = Some(&scratch);
    buffers[Resource::Tokens as usize] = Some(&tokens.0);
    buffers[Resource::Sequences as usize] = batch.pool().map(|pool| &pool.buffer);
    let lent = |loan: &_| inputs.lent_words(loan);
    let source = uploaded.map_or(Source::Host(&lent), Source::Uploaded);
    let work = runner.load(plan, source, &batch.buffers, buffers.map(|buffer| Some((buffer?, 0))))?;
    inputs.count_steps();
    Ok(Step { work, decoder: planner.decoder.clone(), stamp, tokens, scratch_bytes: plan.scratch_bytes })
}

/// Unlike the rest, these block.
#[cfg(not(target_family = "wasm"))]
impl Sampler {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(600);

    /// A sampler on the device that [`Gpu::open`](super::Gpu::open) chooses.
    ///
    /// # Errors
    ///
    /// As [`Gpu::open`](super::Gpu::open).
    pub fn open() -> Result<Self, Error> {
        let gpu = pollster::block_on(super::Gpu::open())?;
        Ok(Self::new(&gpu.device, &gpu.queue))
    }

    /// Draws a generation's next token from its request's row of a buffer. It submits, after all that has been
    /// submitted, and waits for up to ten minutes.
    ///
    /// # Errors
    ///
    /// As [`encode`](Self::encode), [`Readback::wait`](super::Readback::wait) and
    /// [`Generation::accept`](crate::Generation::accept).
    pub fn next_token(
        &mut self,
        generation: &mut crate::Generation,
        logits: &wgpu::Buffer,
        layout: crate::Layout,
    ) -> Result<u32, Error> {
        let mut encoder = self.runner.kernels.device.create_command_encoder(&Default::default());
        let batch = Batch::new(logits, layout, std::slice::from_ref(generation.request()));
        let mut readback = self.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        self.runner.kernels.queue.submit([encoder.finish()]);
        generation.accept(readback.wait(Self::PATIENCE)?.remove(0))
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
        readback.wait(Self::PATIENCE)
    }
}
