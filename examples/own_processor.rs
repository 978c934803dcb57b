//! A logit processor of your own, between the sampler's edits and its filters. Nothing comes back to
//! the host until the end, and the logprobs are those of the model's raw logits.

use std::time::Duration;

use logit_sampler::wgpu::util::{BufferInitDescriptor, DeviceExt};
use logit_sampler::*;

const LOGITS: [f32; 6] = [3.0, 2.5, 2.0, 1.0, 0.5, -1.0];
const LAYOUT: Layout = Layout::new(Dtype::F32, 1, LOGITS.len() as u32);

/// Stands in for your kernel. It sets token 1's logit to zero.
fn process(encoder: &mut wgpu::CommandEncoder, edited: &wgpu::Buffer) {
    encoder.clear_buffer(edited, 4, Some(4));
}

/// The drawn token with its raw logprob and rank, and the raw top logprobs.
fn draw(gpu: &Gpu, sampler: &mut Sampler, request: &Request) -> Result<(Score, Vec<(u32, f32)>), Error> {
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST;
    let buffer =
        |contents: &[u8]| gpu.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });
    let logits = buffer(&LOGITS.map(f32::to_le_bytes).concat());
    let (edited, tokens) = (buffer(&[0; size_of_val(&LOGITS)]), buffer(&[0; 4]));
    let mut encoder = gpu.device.create_command_encoder(&Default::default());

    // The edits, at a temperature that leaves them as they are. The top logprobs come with them.
    let editing = [request.clone().temperature(1.0)];
    let batch = Batch::new(&logits, LAYOUT, &editing).output(Output::ScaledLogits, &edited, 0);
    let mut reported = sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;

    process(&mut encoder, &edited);

    // The filters and the draw. An output has a row for each request, in the batch's order.
    let drawing = [request.clone().after_edits().row(0)];
    sampler.encode(&mut encoder, &Batch::new(&edited, LAYOUT, &drawing).tokens(&tokens, 0))?;

    // The drawn token, scored where it lies.
    let scoring = [Request::new(request.row).score(Scored::in_buffer(0, 1, 1))];
    let batch = Batch::new(&logits, LAYOUT, &scoring).scored_tokens(&tokens, 0);
    let mut scored = sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;

    gpu.queue.submit([encoder.finish()]);
    let patience = Duration::from_secs(60);
    let top = reported.wait(patience)?.remove(0).logprobs.map(|logprobs| logprobs.top);
    Ok((scored.wait(patience)?[0].scores[0], top.unwrap_or_default()))
}

fn request() -> Request {
    Request::new(0).output([0]).frequency_penalty(1.5).temperature(0.8).top_k(3).top_logprobs(2).seed(1)
}

fn main() -> Result<(), Error> {
    let gpu = pollster::block_on(Gpu::open())?;
    let (drawn, top) = draw(&gpu, &mut Sampler::new(&gpu.device, &gpu.queue), &request())?;
    println!("{drawn:?}, beside {top:?}");
    Ok(())
}

#[test]
fn the_penalty_applies_once_and_the_logprobs_are_raw() {
    let gpu = pollster::block_on(Gpu::open()).unwrap();
    let mut sampler = Sampler::new(&gpu.device, &gpu.queue);
    let raw = |token: u32| LOGITS[token as usize] - LOGITS.iter().map(|logit| logit.exp()).sum::<f32>().ln();
    // The logits end as 1.5, 0, 2, 1, 0.5, -1. Top-k keeps tokens 0, 2 and 3, at 0.294, 0.549 and 0.157.
    for (uniform, token) in [(0.29, 0), (0.3, 2), (0.84, 2), (0.85, 3)] {
        let (drawn, top) = draw(&gpu, &mut sampler, &request().uniform(uniform)).unwrap();
        assert_eq!((drawn.token, drawn.rank, top[0].0, top[1].0), (token, token + 1, 0, 1));
        for (token, logprob) in top.into_iter().chain([(drawn.token, drawn.logprob)]) {
            assert!((logprob - raw(token)).abs() < 1e-5, "{token}: {logprob}");
        }
    }
}
