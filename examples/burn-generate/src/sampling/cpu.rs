//! The baseline: read the logits back, draw on one thread, and upload the tokens.
//!
//! `logit_sampler::reference` sorts every row in full, so timing it would flatter the GPU. This
//! sorts only what top-p needs. It has the settings of the command line, and ignores the others.
//! DRY alone is left to the reference, which makes it slow.

use std::collections::HashMap;

use anyhow::{Context, Result};
use burn::tensor::{Int, Tensor, TensorData};
use logit_sampler::{Finish, Mask, Purpose, Request, reference, seeded_uniform, stream_seed};

use super::{Drawn, Pending, Sampling};

pub struct OnCpu {
    histories: Vec<History>,
}

impl OnCpu {
    pub fn new(prompts: &[Vec<u32>]) -> Self {
        let history = |prompt: &Vec<u32>| History {
            times_output: prompt.iter().map(|&token| (token, 0)).collect(),
            prompt: prompt.clone(),
            output: Vec::new(),
            finish: None,
        };
        Self { histories: prompts.iter().map(history).collect() }
    }
}

impl Sampling for OnCpu {
    fn draw(&mut self, logits: Tensor<2>, requests: Vec<Request>) -> Result<(Tensor<2, Int>, Pending)> {
        let ([rows, vocab], device) = (logits.dims(), logits.device());
        let mut logits: Vec<f32> = logits.try_into_vec_as()?;
        let drawn = (self.histories.iter_mut().zip(logits.chunks_exact_mut(vocab)).zip(&requests))
            .map(|((history, logits), request)| history.extend(logits, request))
            .collect::<Result<Vec<_>>>()?;
        let tokens = drawn.iter().map(|drawn| drawn.token.unwrap_or(0)).collect();
        Ok((Tensor::from_data(TensorData::new(tokens, [rows, 1]), &device), Box::new(|| Ok(drawn))))
    }
}

struct History {
    /// A token that is only in the prompt has a count of zero.
    times_output: HashMap<u32, u32>,
    prompt: Vec<u32>,
    output: Vec<u32>,
    finish: Option<Finish>,
}

impl History {
    fn extend(&mut self, logits: &mut [f32], request: &Request) -> Result<Drawn> {
        if self.finish.is_some() {
            return Ok(Drawn { token: None, finish: self.finish });
        }
        if request.dry_multiplier > 0.0 {
            let with_history = request.clone().prompt(self.prompt.clone()).output(self.output.clone());
            logits.copy_from_slice(&reference::distribution(logits, &with_history)?.logits);
        } else {
            self.penalize(logits, request);
        }
        let token = choose(logits, request, self.output.len() as u64)?;
        *self.times_output.entry(token).or_default() += 1;
        self.output.push(token);
        if request.stop_tokens.contains(&token) || request.stop_sequences.iter().any(|ids| self.output.ends_with(ids)) {
            self.finish = Some(Finish::Stop);
        } else if request.max_tokens == Some(self.output.len() as u32) {
            self.finish = Some(Finish::Length);
        }
        Ok(Drawn { token: Some(token), finish: self.finish })
    }

    fn penalize(&self, logits: &mut [f32], request: &Request) {
        for (&token, &count) in &self.times_output {
            let (logit, repetition) = (&mut logits[token as usize], request.repetition_penalty);
            *logit = if *logit > 0.0 { *logit / repetition } else { *logit * repetition };
            if count > 0 {
                *logit = *logit - request.frequency_penalty * count as f32 - request.presence_penalty;
            }
        }
    }
}

/// A token with its logit, or later its weight.
type Candidate = (u32, f32);

fn likeliest_first(a: &Candidate, b: &Candidate) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

fn total(candidates: &[Candidate]) -> f64 {
    candidates.iter().map(|&(_, weight)| f64::from(weight)).sum()
}

/// The index at which the running sum of the weights passes `goal`, or else the last.
fn crossing(candidates: &[Candidate], goal: f64) -> usize {
    let mut sum = 0.0;
    let passes = |&(_, weight): &Candidate| {
        sum += f64::from(weight);
        sum > goal
    };
    candidates.iter().position(passes).unwrap_or(candidates.len() - 1)
}

fn choose(logits: &[f32], request: &Request, steps_taken: u64) -> Result<u32> {
    let allowed = |&(token, _): &Candidate| match &request.mask {
        Some(Mask::Words(words)) => words.get(token as usize / 32).is_some_and(|word| word >> (token % 32) & 1 == 1),
        _ => true,
    };
    let candidates = (0..).zip(logits.iter().copied()).filter(allowed);
    let (best, highest) = candidates.clone().min_by(likeliest_first).context("the mask allows no token")?;
    if request.temperature == 0.0 {
        return Ok(best);
    }

    let mut kept: Vec<Candidate> = candidates.collect();
    let k = request.top_k as usize;
    if (1..kept.len()).contains(&k) {
        kept.select_nth_unstable_by(k - 1, likeliest_first);
        kept.truncate(k);
    }
    for (_, logit) in &mut kept {
        *logit = ((*logit - highest) / request.temperature).exp();
    }
    if request.top_p < 1.0 {
        keep_nucleus(&mut kept, request.top_p.into());
    }
    kept.retain(|&(_, weight)| weight >= request.min_p);

    // The library draws in order of id. Doing the same makes a seed give the same tokens.
    kept.sort_unstable_by_key(|&(token, _)| token);
    let seed = request.seed.context("a request that is not greedy needs a seed")?;
    let uniform = seeded_uniform(stream_seed(seed, request.stream), request.step + steps_taken, Purpose::Draw, 0);
    Ok(kept[crossing(&kept, uniform * total(&kept))].0)
}

fn keep_nucleus(kept: &mut Vec<Candidate>, p: f64) {
    let total = total(kept);
    // The tokens under this weight cannot add up to the share that is cut, so they need no sorting.
    let negligible = (1.0 - p) * total / kept.len() as f64;
    kept.retain(|&(_, weight)| f64::from(weight) >= negligible);
    kept.sort_unstable_by(likeliest_first);
    kept.truncate(crossing(kept, p * total) + 1);
}
