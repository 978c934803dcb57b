//! llama.cpp's sampler chain.

use anyhow::{Context, Result};
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_2::token::data_array::LlamaTokenDataArray;

use crate::method::Method;
use crate::peer::{Peer, RowSampler};

pub const PEER: Peer = Peer { name: "llama.cpp", sampler, equivalent: |request, _| Ok(request) };

const MIN_KEEP: usize = 1;

struct Chain {
    chain: LlamaSampler,
    candidates: LlamaTokenDataArray,
}

/// The shortest chain that gives our distribution. llama.cpp's default order puts temperature
/// after top-p, which would keep other tokens.
fn sampler(method: Method, seed: u32) -> Option<Box<dyn RowSampler>> {
    // Even a temperature of 1 would cost a pass over the row.
    let scale = |temperature: f32| (temperature != 1.0).then(|| LlamaSampler::temp(temperature));
    let draw = || Some(LlamaSampler::dist(seed));
    let links = match method {
        Method::Greedy => vec![Some(LlamaSampler::greedy())],
        Method::Temperature { temperature } => vec![scale(temperature), draw()],
        // Temperature keeps the ranks, so it need only divide the k that are left.
        Method::TopKTopP { temperature, k, p } => vec![
            Some(LlamaSampler::top_k(k as i32)),
            scale(temperature),
            Some(LlamaSampler::top_p(p, MIN_KEEP)),
            draw(),
        ],
        Method::MinP { temperature, min_p } => {
            vec![scale(temperature), Some(LlamaSampler::min_p(min_p, MIN_KEEP)), draw()]
        }
        Method::TopP { temperature, p } => vec![scale(temperature), Some(LlamaSampler::top_p(p, MIN_KEEP)), draw()],
    };
    let without_timers = true;
    Some(Box::new(Chain {
        chain: LlamaSampler::chain(links.into_iter().flatten(), without_timers),
        candidates: LlamaTokenDataArray::new(Vec::new(), false),
    }))
}

impl RowSampler for Chain {
    fn sample(&mut self, logits: &[f32]) -> Result<u32> {
        let Self { chain, candidates } = self;
        let candidate = |(id, &logit)| LlamaTokenData::new(LlamaToken(id as i32), logit, 0.0);
        candidates.data.clear();
        candidates.data.extend(logits.iter().enumerate().map(candidate));
        (candidates.selected, candidates.sorted) = (None, false);
        chain.apply(candidates);
        Ok(candidates.selected_token().context("the chain selected no token")?.0 as u32)
    }
}
