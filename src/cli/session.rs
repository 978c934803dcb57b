//! A table of logits on the GPU, and a sampler to ask about it.

use std::time::Duration;

use anyhow::Result;
use logit_sampler::table::Table;
use logit_sampler::{Batch, Gpu, Layout, Output, Request, Sample, Sampler, inspect, wgpu};

/// A driver may compile a batch's kernels only as it runs them, which on a slow machine takes minutes for each.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Logits to read in one submit. A driver may reset a GPU that stays busy for seconds.
const LOGITS_PER_SUBMIT: usize = 1 << 26;
const BYTES_PER_SUBMIT: usize = 32 << 20;

pub struct Session {
    gpu: Gpu,
    sampler: Sampler,
    logits: wgpu::Buffer,
    layout: Layout,
    /// With whether they are probabilities.
    draft_rows: Option<(wgpu::Buffer, Layout, bool)>,
}

/// Aligned rows are the fastest to read.
fn upload(gpu: &Gpu, table: &Table) -> Result<(wgpu::Buffer, Layout)> {
    let layout = table.layout().row_stride(table.layout().vocab.next_multiple_of(4).into());
    Ok((table.upload(gpu, layout)?, layout))
}

impl Session {
    pub fn new(gpu: Gpu, table: &Table) -> Result<Self> {
        let (logits, layout) = upload(&gpu, table)?;
        Ok(Self { sampler: Sampler::new(&gpu.device, &gpu.queue), logits, layout, draft_rows: None, gpu })
    }

    pub fn with_draft_rows(self, table: &Table, are_probabilities: bool) -> Result<Self> {
        let (buffer, layout) = upload(&self.gpu, table)?;
        Ok(Self { draft_rows: Some((buffer, layout, are_probabilities)), ..self })
    }

    /// The share of one submit that a request takes, by its logits or by its own size.
    pub fn load_of(&self, request: &Request) -> f64 {
        let logits = f64::from(self.layout.vocab.next_multiple_of(4096)) * f64::from(2 * inspect::drafts(request) + 1);
        (logits / LOGITS_PER_SUBMIT as f64).max(inspect::footprint(request) as f64 / BYTES_PER_SUBMIT as f64)
    }

    /// In one submit.
    pub fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>> {
        let batch = Batch::new(&self.logits, self.layout, requests);
        let batch = match &self.draft_rows {
            Some((buffer, layout, true)) => batch.draft_probabilities(buffer, *layout),
            Some((buffer, layout, false)) => batch.draft_logits(buffer, *layout),
            None => batch,
        };
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let mut readback = self.sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        Ok(readback.wait(PATIENCE)?)
    }

    pub fn output(&mut self, output: Output, request: &Request) -> Result<Vec<f32>> {
        Ok(self.output_and_sample(output, request)?.0)
    }

    pub fn output_and_sample(&mut self, output: Output, request: &Request) -> Result<(Vec<f32>, Sample)> {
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
        let sample = readback.wait(PATIENCE)?.remove(0);
        Ok((bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?), sample))
    }
}
