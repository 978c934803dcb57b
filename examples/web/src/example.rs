//! One row of logits on the GPU, and a sampler to ask about it.

use futures_channel::oneshot;
use logit_sampler::wgpu::util::DeviceExt;
use logit_sampler::wgpu::{self, BufferUsages};
use logit_sampler::{Batch, Dtype, Gpu, Layout, Output, Request, Sample, Sampler};
use wasm_bindgen::prelude::*;

use crate::errors::watching;

/// The page's sliders.
#[wasm_bindgen]
pub struct Settings(Request);

#[wasm_bindgen]
impl Settings {
    #[wasm_bindgen(constructor)]
    pub fn new(temperature: f32, top_k: u32, top_p: f32) -> Self {
        Self(Request::new(0).temperature(temperature).top_k(top_k).top_p(top_p))
    }
}

/// Its methods borrow it until their promises settle, so JavaScript must await one before the next.
#[wasm_bindgen]
pub struct Example {
    gpu: Gpu,
    sampler: Sampler,
    logits: wgpu::Buffer,
    layout: Layout,
}

#[wasm_bindgen]
impl Example {
    pub async fn open(logits: Vec<f32>) -> Result<Self, JsError> {
        let gpu = Gpu::open().await?;
        let layout = Layout::new(Dtype::F32, 1, logits.len().try_into()?);
        let logits = gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some("logits"),
            contents: bytemuck::cast_slice(&logits),
            usage: BufferUsages::STORAGE,
        });
        Ok(Self { sampler: Sampler::new(&gpu.device, &gpu.queue), gpu, logits, layout })
    }

    /// The distribution that tokens are drawn from.
    pub async fn probabilities(&mut self, settings: Settings) -> Result<Vec<f32>, JsError> {
        watching(&self.gpu.device.clone(), self.output(Output::Probabilities, settings.0)).await
    }

    /// The tokens that `seed` gives at `count` steps from `first_step` on, drawn in one batch.
    pub async fn draw(
        &mut self,
        settings: Settings,
        seed: u32,
        first_step: u32,
        count: u32,
    ) -> Result<Vec<u32>, JsError> {
        let seeded = settings.0.seed(seed.into());
        let steps = (u64::from(first_step)..).take(count as usize);
        let requests: Vec<Request> = steps.map(|step| seeded.clone().step(step)).collect();
        let samples = watching(&self.gpu.device.clone(), self.sample(&requests)).await?;
        Ok(samples.iter().flat_map(Sample::tokens).collect())
    }
}

impl Example {
    async fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>, logit_sampler::Error> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let step = self.sampler.encode(&mut encoder, &Batch::new(&self.logits, self.layout, requests))?;
        let readback = step.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        readback.await
    }

    async fn output(&mut self, output: Output, request: Request) -> Result<Vec<f32>, JsError> {
        let Gpu { device, queue, .. } = &self.gpu;
        let size = 4 * output.values_per_request(self.layout.vocab);
        let buffer = |usage| {
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
        };
        let values = buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let staging = buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST);

        let requests = [request];
        let batch = Batch::new(&self.logits, self.layout, &requests).output(output, &values, 0);
        let mut encoder = device.create_command_encoder(&Default::default());
        let readback = self.sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        let (sender, mapped) = oneshot::channel();
        encoder.copy_buffer_to_buffer(&values, 0, &staging, 0, size);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        queue.submit([encoder.finish()]);

        // The readback proves that the kernels ran, but a browser may map two buffers in either order.
        readback.await?;
        mapped.await??;
        Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?))
    }
}
