//! burn may put logits and tokens in one `wgpu::Buffer`, and WebGPU forbids a dispatch to bind a
//! buffer both as read-only and as writable, whatever the ranges.

use anyhow::Result;
use burn::backend::Wgpu;
use burn::backend::wgpu::CubeTensor;
use burn::tensor::wgpu::wgpu;
use burn::tensor::{Device, Tensor, TensorData};
use burn_generate::glue;
use cubecl_wgpu::{AutoCompiler, WgpuServer};
use logit_sampler::Request;
use logit_sampler::wgpu_30::{Sampler, Sequences};

fn place(tensor: CubeTensor) -> Result<(wgpu::Buffer, u64)> {
    let slice = tensor.client.get_resource::<WgpuServer<AutoCompiler>>(tensor.handle)?;
    Ok((slice.resource().buffer.clone(), slice.resource().offset))
}

#[test]
fn tokens_are_right_when_they_share_a_buffer_with_the_logits() -> Result<()> {
    const VOCAB: usize = 100;
    let winners = [17, 99, 42];
    let (device, setup) = Device::wgpu_options().init_with_setup()?;
    let mut sampler = Sampler::new(&setup.device, &setup.queue);
    let sequences = Sequences::new(&setup.device, &setup.queue, 1, 1)?;

    // burn computes the logits, so they are right only if its work is submitted before ours.
    let negated: Vec<f32> =
        winners.iter().flat_map(|&winner| (0..VOCAB as i32).map(move |id| (id - winner).abs() as f32)).collect();
    let input = Tensor::<2>::from_data(TensorData::new(negated.clone(), [winners.len(), VOCAB]), &device);
    let logits = -input.clone();
    let requests = [0, 1, 2].map(Request::greedy);
    let (tokens, _) = glue::sample(&setup, &mut sampler, &sequences, logits.clone(), &requests)?;

    let (logits_buffer, logits_offset) = place(logits.clone().try_into_primitive::<Wgpu>().unwrap())?;
    let (tokens_buffer, tokens_offset) = place(tokens.clone().try_into_primitive::<Wgpu>().unwrap())?;
    assert_eq!(logits_buffer, tokens_buffer, "burn kept the tensors apart, so this run shows nothing");
    assert!(logits_offset > 0 && tokens_offset > 0, "neither offset may be one that could be ignored");

    assert_eq!(tokens.try_into_vec_as::<i32>()?, winners);
    assert_eq!((-logits).try_into_vec_as::<f32>()?, negated, "the logits were overwritten");
    Ok(())
}
