//! A table of logits on the GPU, and a sampler to ask about it.

use std::time::Duration;

use anyhow::Result;
use logit_sampler::table::Table;
use logit_sampler::{Batch, Gpu, Layout, Output, Request, Sample, Sampler, wgpu};

const PATIENCE: Duration = Duration::from_secs(300);

/// Logits to read in one submit. A driver may reset a GPU that stays busy for seconds.
const LOGITS_PER_SUBMIT: usize = 1 << 26;

pub struct Session {
    gpu: Gpu,
    sampler: Sampler,
    logits: wgpu::Buffer,
    layout: Layout,
}

impl Session {
    pub fn new(gpu: Gpu, table: &Table) -> Result<Self> {
        // Aligned rows are the fastest to read.
        let layout = table.layout().row_stride(table.layout().vocab.next_multiple_of(4).into());
        Ok(Self { sampler: Sampler::new(&gpu.device, &gpu.queue), logits: table.upload(&gpu, layout)?, layout, gpu })
    }

    pub fn requests_per_submit(&self) -> usize {
        LOGITS_PER_SUBMIT / self.layout.vocab.next_multiple_of(4096) as usize
    }

    pub fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>> {
        let mut samples = Vec::with_capacity(requests.len());
        for requests in requests.chunks(self.requests_per_submit()) {
            let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
            let step = self.sampler.encode(&mut encoder, &Batch::new(&self.logits, self.layout, requests))?;
            let mut readback = step.read_back(&mut encoder)?;
            self.gpu.queue.submit([encoder.finish()]);
            samples.extend(readback.wait(PATIENCE)?);
        }
        Ok(samples)
    }

    pub fn output(&mut self, output: Output, request: &Request) -> Result<Vec<f32>> {
        use wgpu::BufferUsages as Usages;
        let device = &self.gpu.device;
        let size = 4 * output.values_per_request(self.layout.vocab);
        let buffer = |usage| {
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
        };
        let (values, staging) =
            (buffer(Usages::STORAGE | Usages::COPY_SRC), buffer(Usages::MAP_READ | Usages::COPY_DST));

        let mut encoder = device.create_command_encoder(&Default::default());
        let batch = Batch::new(&self.logits, self.layout, std::slice::from_ref(request)).output(output, &values, 0);
        let step = self.sampler.encode(&mut encoder, &batch)?;
        encoder.copy_buffer_to_buffer(&values, 0, &staging, 0, size);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        let mut readback = step.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        readback.wait(PATIENCE)?;
        Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?))
    }
}
