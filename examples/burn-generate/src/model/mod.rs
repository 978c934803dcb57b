//! A Llama model with tied embeddings, such as SmolLM2. Nothing here knows about sampling.

mod cache;
mod config;
mod layer;
mod weights;

use anyhow::Result;
use burn::tensor::module::embedding;
use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::files::{ModelFiles, parse_file};
use cache::Cache;
use config::Config;
use layer::{Layer, RmsNorm};
pub use weights::Weights;

pub struct Model {
    pub config: Config,
    embeddings: Tensor<2>,
    layers: Vec<Layer>,
    norm: RmsNorm,
}

impl Model {
    pub fn load(files: &ModelFiles, device: &Device) -> Result<Self> {
        let config = parse_file(&files.config, Config::parse)?;
        parse_file(&files.weights, |bytes| {
            let weights = Weights::parse(bytes, device)?;
            Ok(Self {
                embeddings: weights.of("embed_tokens", [config.vocab_size, config.hidden_size])?,
                layers: (0..config.layers).map(|index| Layer::load(&weights, index, &config)).collect::<Result<_>>()?,
                norm: RmsNorm::load(&weights, "norm", &config)?,
                config,
            })
        })
    }

    /// The logits that follow each prompt, and a cache with room for `more` tokens after them.
    pub fn prefill(&self, prompts: &[Vec<u32>], more: usize) -> (Tensor<2>, Cache) {
        let device = self.embeddings.device();
        let longest = prompts.iter().map(Vec::len).max().unwrap_or(0);
        let padding: Vec<usize> = prompts.iter().map(|prompt| longest - prompt.len()).collect();
        let padded = prompts.iter().zip(&padding).flat_map(|(prompt, &gap)| [vec![0; gap], prompt.clone()].concat());
        let tokens = Tensor::from_data(TensorData::new(padded.collect(), [prompts.len(), longest]), &device);
        let mut cache = Cache::new(&self.config, padding, longest + more, &device);
        (self.forward(tokens, &mut cache), cache)
    }

    /// Adds `[rows, count]` tokens to the cache, and gives the `[rows, vocab]` logits that follow.
    pub fn forward(&self, tokens: Tensor<2, Int>, cache: &mut Cache) -> Tensor<2> {
        let ([rows, count], hidden) = (tokens.dims(), self.config.hidden_size);
        let positions = cache.advance(count, &self.config, &tokens.device());
        let mut x = embedding(self.embeddings.clone(), tokens).reshape([rows * count, hidden]);
        for (layer, cache) in self.layers.iter().zip(&mut cache.layers) {
            x = layer.forward(x, &positions, cache);
        }
        let last = x.reshape([rows, count, hidden]).narrow(1, count - 1, 1).reshape([rows, hidden]);
        self.norm.forward(last).matmul(self.embeddings.clone().transpose())
    }
}
