//! Sampling on the GPU, with the histories there too.

use std::time::Duration;

use anyhow::Result;
use burn::tensor::wgpu::WgpuSetup;
use burn::tensor::{Int, Tensor};
use logit_sampler::wgpu_30::{Sampler, Sequences};
use logit_sampler::{Request, Sample, Sequence};

use super::{Drawn, Pending, Sampling};
use crate::glue;

/// The first draw waits behind the whole prefill, which is slow on a software adapter.
pub const PATIENCE: Duration = Duration::from_secs(3600);

pub struct OnGpu<'a> {
    setup: &'a WgpuSetup,
    sampler: &'a mut Sampler,
    pool: Sequences,
    sequences: Vec<Sequence>,
}

impl<'a> OnGpu<'a> {
    /// Starts a sequence of up to `capacity` tokens from each prompt.
    pub fn new(setup: &'a WgpuSetup, sampler: &'a mut Sampler, prompts: &[Vec<u32>], capacity: usize) -> Result<Self> {
        let mut pool = Sequences::with_kernels(sampler.kernels(), prompts.len().try_into()?, capacity.try_into()?)?;
        let mut encoder = setup.device.create_command_encoder(&Default::default());
        let sequences =
            prompts.iter().map(|prompt| pool.create(&mut encoder, prompt, &[])).collect::<Result<_, _>>()?;
        setup.queue.submit([encoder.finish()]);
        Ok(Self { setup, sampler, pool, sequences })
    }
}

impl Sampling for OnGpu<'_> {
    fn draw(&mut self, logits: Tensor<2>, mut requests: Vec<Request>) -> Result<(Tensor<2, Int>, Pending)> {
        for (request, &sequence) in requests.iter_mut().zip(&self.sequences) {
            request.sequence = Some(sequence);
        }
        let (tokens, mut readback) = glue::sample(self.setup, self.sampler, &self.pool, logits, &requests)?;
        let drawn = |sample: Sample| Drawn { token: sample.token, finish: sample.finish };
        Ok((tokens, Box::new(move || Ok(readback.wait(PATIENCE)?.into_iter().map(drawn).collect()))))
    }
}
