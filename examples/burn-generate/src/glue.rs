//! From a burn tensor of logits to a burn tensor of tokens. This file needs nothing else in the package.

use anyhow::{Result, anyhow, ensure};
use burn::backend::Wgpu;
use burn::tensor::wgpu::WgpuSetup;
use burn::tensor::{DType, Int, Tensor};
use cubecl_wgpu::{AutoCompiler, WgpuServer};
use logit_sampler::wgpu_30::{Batch, Readback, Sampler, Sequences};
use logit_sampler::{Dtype, Layout, Request, Sample};

type Server = WgpuServer<AutoCompiler>;

/// Submits `requests` on f32 logits of shape `[rows, vocab]`, and does not wait for them.
///
/// The tokens, of shape `[requests, 1]`, can go into the next forward pass at once. The readback
/// tells the host what they were. A lone search gives its beams' tokens, and then their origins.
pub fn sample(
    setup: &WgpuSetup,
    sampler: &mut Sampler,
    sequences: &Sequences,
    logits: Tensor<2>,
    requests: &[Request],
) -> Result<(Tensor<2, Int>, Readback<Vec<Sample>>)> {
    let [rows, vocab] = logits.dims();
    let written = requests.iter().map(|request| (2 * request.beams as usize).max(1)).sum();
    let tokens = Tensor::<2, Int>::empty([written, 1], (&logits.device(), DType::I32));

    let not_wgpu = |error| anyhow!("the logits are not a plain wgpu tensor: {error:?}");
    let source = logits.try_into_primitive::<Wgpu>().map_err(not_wgpu)?;
    let target = tokens.clone().try_into_primitive::<Wgpu>().map_err(not_wgpu)?;
    let (client, strides) = (source.client, source.meta.strides());
    ensure!(source.dtype == DType::F32, "the logits are {:?}, but must be F32", source.dtype);
    ensure!(strides[1] == 1, "a row's logits are {} apart, but must be adjacent", strides[1]);

    // A tensor is a slice of a pooled buffer. These two may be in the same one, which `Batch` allows.
    let held = [client.get_resource::<Server>(source.handle)?, client.get_resource::<Server>(target.handle)?];
    let [source, target] = held.each_ref().map(|slice| slice.resource());
    let layout = Layout::new(Dtype::F32, rows.try_into()?, vocab.try_into()?)
        .offset(source.offset / Dtype::F32.size())
        .row_stride(strides[0] as u64);
    let batch = Batch::new(&source.buffer, layout, requests).tokens(&target.buffer, target.offset).sequences(sequences);

    let mut encoder = setup.device.create_command_encoder(&Default::default());
    let readback = sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
    // burn knows nothing of our work, and would give the slices to other tensors.
    encoder.on_submitted_work_done(move || drop(held));
    // The kernels that write the logits may still be in burn's own encoder.
    client.flush()?;
    setup.queue.submit([encoder.finish()]);
    Ok((tokens, readback))
}
