//! The baseline: read the logits back, draw on one thread, and upload the tokens.

use anyhow::Result;
use burn::tensor::{Int, Tensor, TensorData};
use logit_sampler::cpu::{Batch, Sampler, Sequences};
use logit_sampler::{Dtype, Layout, Request, Sequence};

use super::{Drawn, Pending, Sampling};

pub struct OnCpu {
    sampler: Sampler,
    pool: Sequences,
    sequences: Vec<Sequence>,
}

impl OnCpu {
    /// Starts a sequence of up to `capacity` tokens from each prompt.
    pub fn new(prompts: &[Vec<u32>], capacity: usize) -> Result<Self> {
        let mut pool = Sequences::new(prompts.len().try_into()?, capacity.try_into()?)?;
        let sequences = prompts.iter().map(|prompt| pool.create(prompt, &[])).collect::<Result<_, _>>()?;
        Ok(Self { sampler: Sampler::new(), pool, sequences })
    }
}

impl Sampling for OnCpu {
    fn draw(&mut self, logits: Tensor<2>, mut requests: Vec<Request>) -> Result<(Tensor<2, Int>, Pending)> {
        for (request, &sequence) in requests.iter_mut().zip(&self.sequences) {
            request.sequence = Some(sequence);
        }
        let ([rows, vocab], device) = (logits.dims(), logits.device());
        let logits: Vec<f32> = logits.try_into_vec_as()?;
        let (layout, mut tokens) = (Layout::new(Dtype::F32, rows.try_into()?, vocab.try_into()?), vec![0; rows]);
        let samples =
            self.sampler.run(Batch::new(&logits, layout, &requests).sequences(&self.pool).tokens(&mut tokens))?;
        let drawn =
            Vec::from_iter(samples.into_iter().map(|sample| Drawn { token: sample.token, finish: sample.finish }));
        Ok((Tensor::from_data(TensorData::new(tokens, [rows, 1]), &device), Box::new(|| Ok(drawn))))
    }
}
