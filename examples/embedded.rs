//! A decode loop in one submit: a toy model reads the tokens that the sampler wrote, and nothing
//! comes back to the host until the end.

use std::time::Duration;

use logit_sampler::{Batch, Dtype, Gpu, Layout, Request, Roster, Sampler, Sequences, wgpu};

const VOCAB: u32 = 1000;
const ROWS: u32 = 3;
const STEPS: u32 = 12;

/// It likes to count: the nearer a token is to the last one plus one, the higher its logit.
const MODEL: &str = "
    @group(0) @binding(0) var<storage> tokens: array<u32>;
    @group(0) @binding(1) var<storage, read_write> logits: array<f32>;

    @compute @workgroup_size(100)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        logits[id.y * 1000u + id.x] = -abs(f32(id.x) - f32(tokens[id.y] + 1u));
    }";

struct Model {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    tokens: wgpu::Buffer,
    logits: wgpu::Buffer,
}

impl Model {
    fn new(device: &wgpu::Device) -> Self {
        let usage = wgpu::BufferUsages::STORAGE;
        let buffer = |words: u32| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 4 * u64::from(words),
                usage,
                mapped_at_creation: false,
            })
        };
        let (tokens, logits) = (buffer(ROWS), buffer(ROWS * VOCAB));
        let source = wgpu::ShaderSource::Wgsl(MODEL.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let entries = [(0, &tokens), (1, &logits)]
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        Self { pipeline, bindings, tokens, logits }
    }

    fn forward(&self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(VOCAB / 100, ROWS, 1);
    }
}

fn main() -> Result<(), logit_sampler::Error> {
    let Gpu { device, queue, .. } = pollster::block_on(Gpu::open())?;
    let model = Model::new(&device);
    let mut sampler = Sampler::new(&device, &queue);
    let mut sequences = Sequences::new(&device, &queue, ROWS, 64)?;

    let mut encoder = device.create_command_encoder(&Default::default());
    let mut requests = [
        Request::greedy(0),
        Request::greedy(1).stop_tokens([5]),
        Request::new(2).temperature(2.0).top_k(20).presence_penalty(10.0).seed(7),
    ];
    let mut reads = Vec::new();
    for request in &mut requests {
        let sequence = sequences.create(&mut encoder, &[0], &[])?;
        request.sequence = Some(sequence);
        reads.push((sequence, 1));
    }

    // The requests are planned at the first step. Each of the others uploads only its uniforms.
    let roster = Roster::new(requests);
    let mut pass = encoder.begin_compute_pass(&Default::default());
    for _ in 0..STEPS {
        model.forward(&mut pass);
        let layout = Layout::new(Dtype::F32, ROWS, VOCAB);
        let batch = Batch::of_roster(&model.logits, layout, &roster).sequences(&sequences).tokens(&model.tokens, 0);
        sampler.prepare(&batch)?.record(&mut pass);
    }
    drop(pass);

    let mut readback = sequences.read(&mut encoder, &reads, STEPS)?;
    queue.submit([encoder.finish()]);
    for update in readback.wait(Duration::from_secs(60))? {
        println!("{:?}, finish: {:?}", update.tokens, update.finish);
    }
    Ok(())
}
