use std::sync::{Arc, Mutex};

use super::memory::{Lease, Memory, Role};
use super::pipelines::Pipelines;
use super::readback::Decoder;
use super::{Readback, catching, lock, must_be_alive, refused, wgpu};
use crate::plan::results::{ResultsLayout, next_stamp};
use crate::plan::{Dispatch, Plan, Resource};
use crate::{Error, Sample};

/// Makes plans ready to record.
#[derive(Debug)]
pub(crate) struct Runner {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub pipelines: Pipelines,
    pub memory: Arc<Mutex<Memory>>,
    stamp: u32,
}

impl Runner {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let memory = Arc::new(Mutex::new(Memory::new(device)));
        Self { device: device.clone(), queue: queue.clone(), pipelines: Pipelines::new(device), memory, stamp: 0 }
    }

    pub fn stamp(&mut self) -> u32 {
        self.stamp = next_stamp(self.stamp);
        self.stamp
    }

    /// `others` finds every resource but the upload and the results.
    pub fn load<'a>(
        &mut self,
        plan: &Plan,
        others: impl Fn(Resource) -> Option<&'a wgpu::Buffer>,
    ) -> Result<Work, Error> {
        let bytes: &[u8] = bytemuck::cast_slice(&plan.upload);
        // `write_buffer` runs ahead of every encoder in the next submit, so no two steps share one.
        let upload = lock(&self.memory).lease(Role::Upload, bytes.len() as u64)?;
        let results = lock(&self.memory).lease(Role::Results, plan.results_bytes)?;
        let dispatches = plan.dispatches.iter().map(|dispatch| Ok((self.pipelines.get(dispatch.variant)?, *dispatch)));
        let dispatches = dispatches.collect::<Result<_, Error>>()?;

        let buffer = |resource| match resource {
            Resource::Upload => &*upload,
            Resource::Results => &*results,
            other => others(other).expect("a plan binds only what its batch has"),
        };
        let groups = catching(&self.device, || {
            self.queue.write_buffer(&upload, 0, bytes);
            let groups = plan.groups.iter().map(|group| {
                let entries = group.family.bindings().iter().map(|&binding| {
                    let range = group.ranges[binding as usize];
                    let bound = wgpu::BufferBinding {
                        buffer: buffer(range.resource),
                        offset: range.offset,
                        size: wgpu::BufferSize::new(range.size),
                    };
                    wgpu::BindGroupEntry { binding: binding as u32, resource: wgpu::BindingResource::Buffer(bound) }
                });
                let layout = self.pipelines.layout(group.family);
                self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout,
                    entries: &entries.collect::<Vec<_>>(),
                })
            });
            groups.collect()
        });
        let groups = groups.or_else(|error| must_be_alive(&self.device).and(Err(refused("a buffer", error))))?;
        let (device, memory) = (self.device.clone(), self.memory.clone());
        Ok(Work { device, memory, groups, dispatches, upload, results, results_bytes: plan.results_bytes })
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
        let claims = (self.upload.claim.clone(), self.results.claim.clone());
        pass.on_submitted_work_done(move || drop(claims));
    }

    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let descriptor = wgpu::ComputePassDescriptor { label: Some("logit-sampler"), timestamp_writes: None };
        self.record(&mut encoder.begin_compute_pass(&descriptor), &self.dispatches);
    }

    pub fn staging(&self) -> Result<Lease, Error> {
        lock(&self.memory).lease(Role::Staging, self.results_bytes)
    }

    ///
    /// # Errors
    ///
    /// If there is no memory for the copy, or the device is lost.
    pub fn read_back<T>(&self, encoder: &mut wgpu::CommandEncoder, staging: Lease, decoder: Decoder<T>) -> Readback<T> {
        Readback::start(&self.device, encoder, self.results.clone(), staging, self.results_bytes, decoder)
    }
}

/// A batch whose parameters are uploaded, from [`Sampler::prepare`](super::Sampler::prepare) or
/// [`Sampler::encode`](super::Sampler::encode). Dropping it cancels nothing that it recorded.
#[derive(Debug)]
pub struct Step {
    pub(super) work: Work,
    pub(super) layout: Arc<ResultsLayout>,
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

    /// Copies the results to the host once `encoder` is submitted: 16 bytes for each token, and
    /// any logprobs. The step must be recorded earlier in this encoder, or in an earlier one.
    pub fn read_back(&self, encoder: &mut wgpu::CommandEncoder) -> Result<Readback<Vec<Sample>>, Error> {
        let layout = self.layout.clone();
        Ok(self.work.read_back(encoder, self.work.staging()?, Box::new(move |words| layout.decode(words))))
    }

    /// The buffer and byte offset that the tokens or the output go to.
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
    /// and a [`Finish`](crate::Finish) in bits 4 to 7.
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
