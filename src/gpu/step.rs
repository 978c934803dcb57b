use std::sync::{Arc, Mutex};

use super::memory::{Memory, Role};
use super::pool::Lease;
use super::readback::Decode;
use super::{Kernels, Readback, Stats, catching, lock, must_be_alive, refused, wgpu};
use crate::plan::results::{Decoder, next_stamp};
use crate::plan::{Dispatch, Group, Plan, Resource};
use crate::stages::Upload;
use crate::{Error, Sample};

/// Results that nobody can read any more keep a buffer until their work has run, up to this many.
const MOST_UNREAD_RESULTS: usize = 1024;

/// Makes plans ready to record.
#[derive(Debug)]
pub(crate) struct Runner {
    pub kernels: Kernels,
    pub memory: Arc<Mutex<Memory>>,
    stamp: u32,
}

impl Runner {
    pub fn new(kernels: Kernels) -> Self {
        Self { memory: Arc::new(Mutex::new(Memory::new(&kernels.device))), kernels, stamp: 0 }
    }

    /// Makes sure of the buffers of `count` pieces of work, each with a readback.
    pub fn reserve(&self, upload_bytes: u64, results_bytes: u64, count: u32) -> Result<(), Error> {
        let sizes = [(Role::Upload, upload_bytes), (Role::Results, results_bytes), (Role::Staging, results_bytes)];
        sizes.into_iter().try_for_each(|(role, size)| lock(&self.memory).reserve(role, size, count))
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

    /// `others` finds every resource but the upload and the results.
    pub fn load<'a>(
        &mut self,
        plan: &Plan<'_>,
        others: impl Fn(Resource) -> Option<&'a wgpu::Buffer>,
    ) -> Result<Work, Error> {
        // `write_buffer` runs ahead of every encoder in the next submit, so no two steps share one.
        let upload = lock(&self.memory).lease(Role::Upload, 4 * plan.upload.words() as u64)?;
        let results = lock(&self.memory).lease(Role::Results, plan.results_bytes)?;
        let dispatches = plan.dispatches.iter().map(|dispatch| Ok((self.kernels.get(dispatch.variant)?, *dispatch)));
        let dispatches = dispatches.collect::<Result<_, Error>>()?;

        let buffer = |resource| match resource {
            Resource::Upload => &*upload,
            Resource::Results => &*results,
            other => others(other).expect("a plan binds only what its batch has"),
        };
        let Kernels { device, queue, .. } = &self.kernels;
        let groups = catching(device, || {
            write(queue, &upload, &plan.upload);
            let bind = |group: &Group| {
                self.kernels.bind(group.family, |binding| {
                    let range = group.ranges[binding as usize];
                    let start = if range.resource == Resource::Upload { upload.offset } else { 0 };
                    (buffer(range.resource), start + range.offset, range.size)
                })
            };
            plan.groups.iter().map(bind).collect()
        });
        let groups = groups.or_else(|error| must_be_alive(device).and(Err(refused("a buffer", error))))?;
        let (device, memory) = (device.clone(), self.memory.clone());
        Ok(Work { device, memory, groups, dispatches, upload, results, results_bytes: plan.results_bytes })
    }
}

/// A failure goes to the error scope.
fn write(queue: &wgpu::Queue, destination: &Lease, upload: &Upload<'_>) {
    let size = wgpu::BufferSize::new(4 * upload.words() as u64);
    let Some(mut view) = size.and_then(|size| queue.write_buffer_with(destination, destination.offset, size)) else {
        return;
    };
    let mut at = 0;
    for piece in upload.pieces().map(bytemuck::cast_slice::<u32, u8>) {
        view.slice(at..at + piece.len()).copy_from_slice(piece);
        at += piece.len();
    }
}

/// A plan that is uploaded and bound.
#[derive(Debug)]
pub(crate) struct Work {
    device: wgpu::Device,
    memory: Arc<Mutex<Memory>>,
    groups: Vec<wgpu::BindGroup>,
    dispatches: Vec<(wgpu::ComputePipeline, Dispatch)>,
    upload: Lease,
    results: Lease,
    results_bytes: u64,
}

impl Work {
    fn record(&self, pass: &mut wgpu::ComputePass<'_>, dispatches: &[(wgpu::ComputePipeline, Dispatch)]) {
        for (pipeline, Dispatch { group, workgroups: [x, y], .. }) in dispatches {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &self.groups[*group], &[]);
            pass.dispatch_workgroups(*x, *y, 1);
        }
        let results = (self.results.claim.place < MOST_UNREAD_RESULTS).then(|| self.results.claim.clone());
        let claims = (self.upload.claim.clone(), results);
        pass.on_submitted_work_done(move || drop(claims));
    }

    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let descriptor = wgpu::ComputePassDescriptor { label: Some("logit-sampler"), timestamp_writes: None };
        self.record(&mut encoder.begin_compute_pass(&descriptor), &self.dispatches);
    }

    pub fn staging(&self) -> Result<Lease, Error> {
        lock(&self.memory).lease(Role::Staging, self.results_bytes)
    }

    pub fn read_back<T>(&self, encoder: &mut wgpu::CommandEncoder, staging: Lease, decoder: Decode<T>) -> Readback<T> {
        Readback::start(&self.device, encoder, self.results.clone(), staging, self.results_bytes, decoder)
    }
}

/// A batch whose parameters are uploaded, from [`Sampler::prepare`](super::Sampler::prepare) or
/// [`Sampler::encode`](super::Sampler::encode). Dropping it cancels nothing that it recorded.
#[derive(Debug)]
pub struct Step {
    pub(super) work: Work,
    pub(super) decoder: Arc<Decoder>,
    pub(super) tokens: (wgpu::Buffer, u64),
    pub(super) scratch_bytes: u64,
}

impl Step {
    /// Records the dispatches. They leave the pass's pipeline and bind group 0 changed.
    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>) {
        self.work.record(pass, &self.work.dispatches);
    }

    /// Records one dispatch, for the profiler, and returns its kernel's name.
    #[allow(dead_code, reason = "only the benchmark calls it, and only on one wgpu")]
    pub(crate) fn record_only(&self, pass: &mut wgpu::ComputePass<'_>, index: usize) -> String {
        self.work.record(pass, &self.work.dispatches[index..=index]);
        self.work.dispatches[index].1.variant.name()
    }

    #[allow(dead_code, reason = "only the benchmark calls it, and only on one wgpu")]
    pub(crate) fn variants(&self) -> impl Iterator<Item = crate::kernels::Variant> {
        self.work.dispatches.iter().map(|(_, dispatch)| dispatch.variant)
    }

    /// Copies the results to the host once `encoder` is submitted: 16 bytes for each token, and
    /// any logprobs. The step must be recorded earlier in this encoder, or in an earlier one.
    ///
    /// # Errors
    ///
    /// If there is no memory for the copy, or the device is lost.
    pub fn read_back(&self, encoder: &mut wgpu::CommandEncoder) -> Result<Readback<Vec<Sample>>, Error> {
        let decoder = self.decoder.clone();
        Ok(self.work.read_back(encoder, self.work.staging()?, Box::new(move |words| decoder.decode(words))))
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
        self.work.dispatches.len()
    }

    /// The working memory that the dispatches use. All of a sampler's steps share it.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }
}
