//! The logits in a buffer.

use std::time::Duration;

use anyhow::Result;
use logit_sampler::table::Table;
use logit_sampler::{Batch, Gpu, Layout, Output, Request, Sample, Sampler, SearchUpdate, Sequences, inspect, wgpu};

use super::{BackEndSession, DraftRows, Walk};

/// A driver may compile a batch's kernels only as it runs them, which on a slow machine takes minutes for each.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct OnGpu {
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

impl OnGpu {
    pub fn new(gpu: &Gpu, table: &Table, draft_rows: DraftRows<'_>) -> Result<Self> {
        let (logits, layout) = upload(gpu, table)?;
        let draft_rows = draft_rows.map(|(rows, are_probabilities)| {
            upload(gpu, rows).map(|(buffer, layout)| (buffer, layout, are_probabilities))
        });
        let sampler = Sampler::new(&gpu.device, &gpu.queue);
        Ok(Self { gpu: gpu.clone(), sampler, logits, layout, draft_rows: draft_rows.transpose()? })
    }
}

impl BackEndSession for OnGpu {
    fn must_fit(&self, request: &Request) -> Result<()> {
        let draft_layout = self.draft_rows.as_ref().map(|(_, layout, _)| *layout);
        Ok(inspect::must_fit(request, self.layout, draft_layout, Some(&self.gpu.device))?)
    }

    fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>> {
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

    fn search(&mut self, request: Request, prompt: &[u32], mut walk: Walk<'_>) -> Result<SearchUpdate> {
        let Gpu { device, queue, .. } = &self.gpu;
        let Layout { dtype, vocab, row_stride, .. } = self.layout;
        let (layout, row_bytes) =
            (Layout::new(dtype, request.beams, vocab).row_stride(row_stride), row_stride * dtype.size());
        let (size, usage) =
            (row_bytes * u64::from(request.beams), wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST);
        let logits =
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let capacity = prompt.len() as u32 + request.max_tokens.unwrap_or(0);
        let mut pool = Sequences::with_kernels(self.sampler.kernels(), 2 * request.beams, capacity)?;

        let mut encoder = device.create_command_encoder(&Default::default());
        let search = pool.create_search(&mut encoder, prompt, request.beams)?;
        let (request, mut goes_on) = (request.search(search), true);
        while goes_on {
            for (beam, &row) in (0..).zip(&walk.rows) {
                encoder.copy_buffer_to_buffer(
                    &self.logits,
                    u64::from(row) * row_bytes,
                    &logits,
                    beam * row_bytes,
                    row_bytes,
                );
            }
            let requests = walk.next_request(&request);
            let batch = Batch::new(&logits, layout, &requests).sequences(&pool);
            let mut readback = self.sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
            queue.submit([encoder.finish()]);
            goes_on = walk.follow(&readback.wait(PATIENCE)?[0]);
            encoder = device.create_command_encoder(&Default::default());
        }
        let mut readback = pool.read_searches(&mut encoder, &[search])?;
        queue.submit([encoder.finish()]);
        Ok(readback.wait(PATIENCE)?.remove(0))
    }

    fn output_and_sample(&mut self, output: Output, request: &Request) -> Result<(Vec<f32>, Sample)> {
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
