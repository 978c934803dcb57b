//! Beam search: the decode loop of [`Engine::generate`], with the cache reordered after each step.

use anyhow::{Result, bail};
use logit_sampler::wgpu_30::Sequences;
use logit_sampler::{Hypothesis, Status};

use crate::engine::{Engine, Prompt};
use crate::glue;
use crate::sampling::PATIENCE;

impl Engine {
    /// The hypotheses of a prompt whose request has `beams`, best first.
    pub fn search(&mut self, prompt: &Prompt) -> Result<Vec<Hypothesis>> {
        let prompts = self.with_token_rules(std::slice::from_ref(prompt))?;
        let (mut tokens, steps) = self.admit(&prompts)?;
        let (tokens, mut request) = (tokens.remove(0), prompts[0].request.clone());
        request.stop_tokens.push(self.model.config.eos_token_id);
        let (setup, beams) = (&self.setup, request.beams as usize);

        let mut pool =
            Sequences::with_kernels(self.sampler.kernels(), 2 * request.beams, (tokens.len() + steps).try_into()?)?;
        let mut encoder = setup.device.create_command_encoder(&Default::default());
        let search = pool.create_search(&mut encoder, &tokens, request.beams)?;
        setup.queue.submit([encoder.finish()]);

        let requests = [request.search(search)];
        let (mut logits, mut cache) = self.model.prefill(&vec![tokens; beams], steps);
        for step in 1..=steps {
            let (written, mut readback) = glue::sample(setup, &mut self.sampler, &pool, logits, &requests)?;
            if step == steps {
                break;
            }
            cache.reorder(written.clone().narrow(0, beams, beams).reshape([beams]));
            logits = self.model.forward(written.narrow(0, 0, beams), &mut cache);
            // The model is at work on the next step by the time the host asks whether it is needed.
            self.device.flush()?;
            if readback.wait(PATIENCE)?[0].finish.is_some() {
                break;
            }
        }

        let mut encoder = setup.device.create_command_encoder(&Default::default());
        let mut readback = pool.read_searches(&mut encoder, &[search])?;
        setup.queue.submit([encoder.finish()]);
        match readback.wait(PATIENCE)?.remove(0) {
            update if update.status == Status::Ok => Ok(update.hypotheses),
            update => bail!("the search failed as {:?}", update.status),
        }
    }

    /// The logits that follow some tokens, from a pass of their own with a fresh cache.
    pub fn logits_after(&self, tokens: Vec<u32>) -> Result<Vec<f32>> {
        Ok(self.model.prefill(&[tokens], 0).0.try_into_vec_as()?)
    }
}
