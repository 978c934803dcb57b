//! One transformer layer. Its input and output are `[rows × columns, hidden size]`.

use anyhow::Result;
use burn::tensor::activation::{silu, softmax};
use burn::tensor::{Tensor, s};

use super::Config;
use super::cache::{LayerCache, Positions};
use super::weights::Weights;

pub struct Layer {
    attention: Attention,
    feed_forward: FeedForward,
}

impl Layer {
    pub fn load(weights: &Weights<'_>, index: usize, config: &Config) -> Result<Self> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let shared = config.key_heads * config.head_size();
        let norm = |name| RmsNorm::load(weights, &format!("layers.{index}.{name}"), config);
        let linear = |name, inputs, outputs| weights.linear(&format!("layers.{index}.{name}"), inputs, outputs);
        Ok(Self {
            attention: Attention {
                norm: norm("input_layernorm")?,
                query: linear("self_attn.q_proj", hidden, hidden)?,
                key: linear("self_attn.k_proj", hidden, shared)?,
                value: linear("self_attn.v_proj", hidden, shared)?,
                output: linear("self_attn.o_proj", hidden, hidden)?,
            },
            feed_forward: FeedForward {
                norm: norm("post_attention_layernorm")?,
                gate: linear("mlp.gate_proj", hidden, inner)?,
                up: linear("mlp.up_proj", hidden, inner)?,
                down: linear("mlp.down_proj", inner, hidden)?,
            },
        })
    }

    pub fn forward(&self, x: Tensor<2>, positions: &Positions, cache: &mut LayerCache) -> Tensor<2> {
        let x = x.clone() + self.attention.forward(x, positions, cache);
        x.clone() + self.feed_forward.forward(x)
    }
}

struct Attention {
    norm: RmsNorm,
    query: Tensor<2>,
    key: Tensor<2>,
    value: Tensor<2>,
    output: Tensor<2>,
}

impl Attention {
    fn forward(&self, x: Tensor<2>, positions: &Positions, cache: &mut LayerCache) -> Tensor<2> {
        let (rows, count) = (positions.rows, positions.columns.len());
        let [_, key_heads, _, head_size] = cache.keys.dims();
        let flat = x.dims();

        let x = self.norm.forward(x);
        let heads = |weight: &Tensor<2>| {
            let heads = weight.dims()[1] / head_size;
            x.clone().matmul(weight.clone()).reshape([rows, count, heads, head_size]).swap_dims(1, 2)
        };
        let new = || s![.., .., positions.columns.clone(), ..];
        cache.keys.inplace(|keys| keys.slice_assign(new(), positions.rotate(heads(&self.key))));
        cache.values.inplace(|values| values.slice_assign(new(), heads(&self.value)));

        // The query heads that share a key head are stacked, which saves repeating the cache for each.
        let queries = positions.rotate(heads(&self.query));
        let unstacked = queries.dims();
        let queries = queries.reshape([rows, key_heads, unstacked[1] / key_heads * count, head_size]);
        let scores = queries.matmul(cache.keys.clone().transpose()) / (head_size as f32).sqrt();
        let mixed = softmax(scores + positions.bias.clone(), 3).matmul(cache.values.clone());
        mixed.reshape(unstacked).swap_dims(1, 2).reshape(flat).matmul(self.output.clone())
    }
}

struct FeedForward {
    norm: RmsNorm,
    gate: Tensor<2>,
    up: Tensor<2>,
    down: Tensor<2>,
}

impl FeedForward {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let x = self.norm.forward(x);
        (silu(x.clone().matmul(self.gate.clone())) * x.matmul(self.up.clone())).matmul(self.down.clone())
    }
}

pub struct RmsNorm {
    gain: Tensor<2>,
    epsilon: f32,
}

impl RmsNorm {
    pub fn load(weights: &Weights<'_>, module: &str, config: &Config) -> Result<Self> {
        Ok(Self { gain: weights.of(module, [config.hidden_size])?.unsqueeze(), epsilon: config.rms_norm_eps })
    }

    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let root_mean_square = (x.clone().square().mean_dim(1) + self.epsilon).sqrt();
        x / root_mean_square * self.gain.clone()
    }
}
