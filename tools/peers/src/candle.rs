//! candle's `LogitsProcessor`.

use anyhow::Result;
use candle_core::{Device, Tensor};
use candle_transformers::generation::{LogitsProcessor, Sampling};
use logit_sampler::{Request, reference};

use crate::method::Method;
use crate::peer::{Peer, RowSampler};

pub const PEER: Peer = Peer { name: "candle", sampler, equivalent };

fn sampler(method: Method, seed: u32) -> Option<Box<dyn RowSampler>> {
    let sampling = match method {
        Method::Greedy => Sampling::ArgMax,
        Method::Temperature { temperature } => Sampling::All { temperature: temperature.into() },
        Method::TopKTopP { temperature, k, p } => {
            Sampling::TopKThenTopP { k: k as usize, p: p.into(), temperature: temperature.into() }
        }
        Method::MinP { .. } => return None,
        Method::TopP { temperature, p } => Sampling::TopP { p: p.into(), temperature: temperature.into() },
    };
    Some(Box::new(LogitsProcessor::from_sampling(seed.into(), sampling)))
}

/// candle does not renormalise after top-k: its p is a share of the whole row.
fn equivalent(request: Request, logits: &[f32]) -> Result<Request> {
    if request.top_k == 0 {
        return Ok(request);
    }
    let whole = reference::distribution(logits, &Request::new(0).temperature(request.temperature))?;
    let top_k = whole.kept.iter().take(request.top_k as usize);
    let top_k_mass: f64 = top_k.map(|&id| whole.probabilities[id as usize]).sum();
    let share_of_top_k = request.top_p / top_k_mass as f32;
    Ok(request.top_p(share_of_top_k.min(1.0)))
}

impl RowSampler for LogitsProcessor {
    fn sample(&mut self, logits: &[f32]) -> Result<u32> {
        // A tensor owns its values, so this copy cannot be avoided.
        let logits = Tensor::from_slice(logits, logits.len(), &Device::Cpu)?;
        Ok(LogitsProcessor::sample(self, &logits)?)
    }
}
