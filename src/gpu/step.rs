use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::memory::{Memory, Role};
use super::pool::{Claim, Lease};
use super::program::{Places, Program, Programs};
use super::readback::Decode;
use super::watcher::Watcher;
use super::{Kernels, Readback, Stats, catching, lock, must_be_alive, refused, wgpu};
use crate::plan::results::{Decoder, next_stamp};
use crate::plan::{Plan, Resource};
use crate::stages::Loan;
use crate::{Error, Sample};

/// Results that nobody can read any more keep a buffer until their work has run, up to this many.
const MOST_UNREAD_RESULTS: usize = 1024;

/// Makes plans ready to record.
#[derive(Debug)]
pub(crate) struct Runner {
    pub kernels: Kernels,
    pub memory: Arc<Mutex<Memory>>,
    programs: Programs,
    stamp: u32,
}

impl Runner {
    pub fn new(kernels: Kernels) -> Self {
        Self {
            memory: Arc::new(Mutex::new(Memory::new(&kernels.device))),
            kernels,
            programs: Programs::default(),
            stamp: 0,
        }
    }

    /// Makes sure of the buffers of `count` pieces of work, each with a readback.
    pub fn reserve(&self, upload_bytes: u64, results_bytes: u64, count: u32) -> Result<(), Error> {
        let sizes = [(Role::Upload, upload_bytes), (Role::Results, results_bytes), (Role::Staging, results_bytes)];
        sizes.into_iter().try_for_each(|(role, size)| lock(&self.memory).reserve(role, size, count))
    }

    pub fn trim(&mut self) {
        self.programs.clear();
        lock(&self.memory).trim();
    }

    pub fn stats(&self) -> Stats {
        let memory = lock(&self.memory);
        Stats { pipelines: self.kernels.count(), buffers: memory.created, bytes: memory.bytes() }
    }

    pub fn stamp(&mut self) -> u32 {
        self.stamp = next_stamp(self.stamp);
        #[cfg(test)]
        return self.stamp | self.kernels.sloppiness.unwrap_or(0);
        #[cfg(not(test))]
        self.stamp
    }

    /// `callers` are the caller's buffers, and `places` has those and any others but the uploads and the results.
    pub fn load(
        &mut self,
        plan: &Plan,
        source: Source<'_>,
        callers: &[Option<&wgpu::Buffer>],
        places: Places<'_>,
    ) -> Result<Work, Error> {
        // `write_buffer` runs ahead of every encoder in the next submit, so no two steps share one.
        let step_offset = if let Source::Uploaded(_) = source { 0 } else { plan.step_upload_offset() };
        let bytes = step_offset + size_of_val(plan.step_upload.as_slice()) as u64;
        let mut memory = lock(&self.memory);
        let (written, results) = (memory.lease(Role::Upload, bytes)?, memory.lease(Role::Results, plan.results_bytes)?);
        drop(memory);
        let upload = if let Source::Uploaded(earlier) = source { earlier.clone() } else { written.clone() };
        let mut places = places;
        places[Resource::Upload as usize] = Some((&upload, upload.offset));
        places[Resource::StepUpload as usize] = Some((&written, written.offset + step_offset));
        places[Resource::Results as usize] = Some((&results, 0));

        let Kernels { device, queue, watcher, .. } = &self.kernels;
        let program = catching(device, || {
            let program = self.programs.get(&self.kernels, plan, &places, callers, written.claim.place())?;
            let size = wgpu::BufferSize::new(bytes);
            match size.map(|size| queue.write_buffer_with(&written, written.offset, size)) {
                Some(Some(view)) => fill(view, plan, source, step_offset as usize),
                // Any other cause has gone to the error scope.
                Some(None) => must_be_alive(device)?,
                None => {}
            }
            Ok(program)
        });
        let program = program.unwrap_or_else(|error| {
            self.programs.clear();
            must_be_alive(device).and(Err(refused("a buffer", error)))
        })?;
        let (watcher, memory, results_bytes) = (watcher.clone(), self.memory.clone(), plan.results_bytes);
        Ok(Work { watcher, memory, program, step_upload: written.claim, upload, results, results_bytes })
    }
}

/// Where a plan's upload comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The plan, and this for the words of its loans.
    Host(&'a dyn Fn(&Loan) -> &'a [u32]),
    /// An earlier step has put it there.
    Uploaded(&'a Lease),
}

fn fill(mut view: wgpu::QueueWriteBufferView, plan: &Plan, source: Source<'_>, step_offset: usize) {
    if let Source::Host(lent) = source {
        let mut at = 0;
        for piece in plan.upload.pieces(|loan| lent(loan)).map(bytemuck::cast_slice::<u32, u8>) {
            view.slice(at..at + piece.len()).copy_from_slice(piece);
            at += piece.len();
        }
    }
    view.slice(step_offset..).copy_from_slice(bytemuck::cast_slice(&plan.step_upload));
}

/// A plan that is uploaded and bound.
#[derive(Debug)]
pub(crate) struct Work {
    watcher: Watcher,
    memory: Arc<Mutex<Memory>>,
    program: Arc<Program>,
    pub upload: Lease,
    step_upload: Claim,
    results: Lease,
    results_bytes: u64,
}

impl Work {
    fn record(&self, pass: &mut wgpu::ComputePass<'_>, dispatches: Range<usize>) {
        self.program.record(pass, dispatches);
        let results = (self.results.claim.place() < MOST_UNREAD_RESULTS).then(|| self.results.claim.clone());
        let claims = (self.upload.claim.clone(), self.step_upload.clone(), results);
        pass.on_submitted_work_done(move || drop(claims));
    }

    fn dispatches(&self) -> Range<usize> {
        0..self.program.dispatches.len()
    }

    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let descriptor = wgpu::ComputePassDescriptor { label: Some("logit-sampler"), timestamp_writes: None };
        self.record(&mut encoder.begin_compute_pass(&descriptor), self.dispatches());
    }

    pub fn staging(&self) -> Result<Lease, Error> {
        lock(&self.memory).lease(Role::Staging, self.results_bytes)
    }

    pub fn read_back<T>(&self, encoder: &mut wgpu::CommandEncoder, staging: Lease, decoder: Decode<T>) -> Readback<T> {
        Readback::start(&self.watcher, encoder, self.results.clone(), staging, self.results_bytes, decoder)
    }
}

/// A batch whose parameters are uploaded, from [`Sampler::prepare`](super::Sampler::prepare) or
/// [`Sampler::encode`](super::Sampler::encode). Dropping it cancels nothing that it recorded.
#[derive(Debug)]
pub struct Step {
    pub(super) work: Work,
    pub(super) decoder: Arc<Decoder>,
    pub(super) stamp: u32,
    pub(super) tokens: (wgpu::Buffer, u64),
    pub(super) scratch_bytes: u64,
}

impl Step {
    /// Records the dispatches. They leave the pass's pipeline and bind group 0 changed.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        self.work.record(pass, self.work.dispatches());
    }

    /// Records one dispatch, for the profiler, and returns its kernel's name.
    #[allow(dead_code, reason = "only the benchmark calls it, and only on one wgpu")]
    pub(crate) fn record_only(&self, pass: &mut wgpu::ComputePass<'_>, index: usize) -> String {
        self.work.record(pass, index..index + 1);
        self.work.program.dispatches[index].variant.name()
    }

    #[allow(dead_code, reason = "only the benchmark calls it, and only on one wgpu")]
    pub(crate) fn variants(&self) -> impl Iterator<Item = crate::kernels::Variant> {
        self.work.program.dispatches.iter().map(|dispatch| dispatch.variant)
    }

    /// Copies the results to the host once `encoder` is submitted: 16 bytes for each token, and
    /// any logprobs. The step must be recorded earlier in this encoder, or in an earlier one.
    ///
    /// # Errors
    ///
    /// If there is no memory for the copy, or the device is lost.
    pub fn read_back(&self, encoder: &mut wgpu::CommandEncoder) -> Result<Readback<Vec<Sample>>, Error> {
        let (decoder, stamp) = (self.decoder.clone(), self.stamp);
        Ok(self.work.read_back(encoder, self.work.staging()?, Box::new(move |words| decoder.decode(words, stamp))))
    }

    /// The buffer and byte offset that the tokens go to or, with none, the output.
    ///
    /// Unless the batch named a buffer this is the sampler's own, with the usages `STORAGE` and
    /// `COPY_SRC`. Each step overwrites it, and it is replaced only when a batch outgrows it.
    pub fn tokens(&self) -> (&wgpu::Buffer, u64) {
        (&self.tokens.0, self.tokens.1)
    }

    /// The statuses, for a kernel to read. Keep the step until that kernel is submitted.
    ///
    /// Each request has a record, and one more for each draft, of four words: the token, the
    /// status, the probability as an f32 and the kept count. The status word holds a
    /// [`Status`](crate::Status) in bits 0 to 3 (15 for a draft position that was not reached)
    /// and a [`Finish`](crate::Finish) in bits 4 to 7. A search has a record for each beam: its token, the
    /// search's status, its score, and its parent or, if it does not live, `u32::MAX`.
    pub fn results(&self) -> &wgpu::Buffer {
        &self.work.results
    }

    /// How many dispatches [`record`](Self::record) adds.
    pub fn dispatches(&self) -> usize {
        self.work.dispatches().len()
    }

    /// The working memory that the dispatches use. All of a sampler's steps share it.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }
}
