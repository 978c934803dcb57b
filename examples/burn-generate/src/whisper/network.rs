//! Whisper's encoder and decoder, for one sound. Nothing here knows about sampling.
//!
//! The decoder has no cache of its own tokens. It runs over a fixed number of them at every step.

use anyhow::Result;
use burn::tensor::activation::{gelu, softmax};
use burn::tensor::module::embedding;
use burn::tensor::{Int, Tensor, TensorData, s};
use serde::Deserialize;

use super::audio::{BANDS, FRAMES};
use crate::model::Weights;

#[derive(Clone, Copy, Deserialize)]
pub struct Shape {
    pub vocab_size: usize,
    pub max_target_positions: usize,
    d_model: usize,
    encoder_layers: usize,
    decoder_layers: usize,
}

const HEAD_SIZE: usize = 64;

struct Linear {
    weight: Tensor<2>,
    bias: Option<Tensor<2>>,
}

impl Linear {
    fn load(weights: &Weights<'_>, module: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let bias = (!module.ends_with("k_proj")).then(|| weights.bias(module, outputs)).transpose()?;
        Ok(Self { weight: weights.linear(module, inputs, outputs)?, bias })
    }

    /// A convolution over three frames, as a product with their values side by side.
    fn of_convolution(weights: &Weights<'_>, module: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = weights.of(module, [outputs, inputs, 3])?.swap_dims(0, 2).reshape([3 * inputs, outputs]);
        Ok(Self { weight, bias: Some(weights.bias(module, outputs)?) })
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.bias.iter().fold(x.matmul(self.weight.clone()), |product, bias| product + bias.clone())
    }

    fn convolve(&self, x: Tensor<2>, stride: usize) -> Tensor<2> {
        let [frames, width] = x.dims();
        let silence = Tensor::zeros([1, width], &x.device());
        let padded = Tensor::cat(vec![silence.clone(), x, silence], 0);
        let neighbours = Tensor::cat((0..3).map(|first| padded.clone().narrow(0, first, frames)).collect(), 1);
        gelu(self.forward(neighbours.reshape([frames / stride, stride * 3 * width]).narrow(1, 0, 3 * width)))
    }
}

struct Norm {
    gain: Tensor<2>,
    bias: Tensor<2>,
}

impl Norm {
    fn load(weights: &Weights<'_>, module: &str, width: usize) -> Result<Self> {
        Ok(Self { gain: weights.of(module, [width])?.unsqueeze(), bias: weights.bias(module, width)? })
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let centred = x.clone() - x.mean_dim(1);
        let deviation = (centred.clone().square().mean_dim(1) + 1e-5).sqrt();
        centred / deviation * self.gain.clone() + self.bias.clone()
    }
}

/// Keys and values, as `[heads, positions, head size]`.
pub type Memory = [Tensor<3>; 2];

struct Attention {
    norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
}

fn by_head(x: Tensor<2>) -> Tensor<3> {
    let [positions, width] = x.dims();
    x.reshape([positions, width / HEAD_SIZE, HEAD_SIZE]).swap_dims(0, 1)
}

impl Attention {
    fn load(weights: &Weights<'_>, module: &str, width: usize) -> Result<Self> {
        let linear = |name: &str| Linear::load(weights, &format!("{module}.{name}_proj"), width, width);
        let norm = Norm::load(weights, &format!("{module}_layer_norm"), width)?;
        Ok(Self { norm, query: linear("q")?, key: linear("k")?, value: linear("v")?, output: linear("out")? })
    }

    fn remember(&self, x: &Tensor<2>) -> Memory {
        [&self.key, &self.value].map(|linear| by_head(linear.forward(x.clone())))
    }

    /// With no memory, `x` attends to itself. `bias` is added to the scores.
    fn forward(&self, x: Tensor<2>, memory: Option<&Memory>, bias: Option<&Tensor<3>>) -> Tensor<2> {
        let normed = self.norm.forward(x.clone());
        let [keys, values] = memory.cloned().unwrap_or_else(|| self.remember(&normed));
        let queries = by_head(self.query.forward(normed) / (HEAD_SIZE as f32).sqrt());
        let scores = bias.into_iter().fold(queries.matmul(keys.transpose()), |scores, bias| scores + bias.clone());
        self.output.forward(softmax(scores, 2).matmul(values).swap_dims(0, 1).reshape(x.dims())) + x
    }
}

struct Layer {
    attention: Attention,
    norm: Norm,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: &Weights<'_>, module: &str, width: usize) -> Result<Self> {
        Ok(Self {
            attention: Attention::load(weights, &format!("{module}.self_attn"), width)?,
            norm: Norm::load(weights, &format!("{module}.final_layer_norm"), width)?,
            up: Linear::load(weights, &format!("{module}.fc1"), width, 4 * width)?,
            down: Linear::load(weights, &format!("{module}.fc2"), 4 * width, width)?,
        })
    }

    fn feed_forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.down.forward(gelu(self.up.forward(self.norm.forward(x.clone())))) + x
    }
}

pub struct Encoder {
    convolutions: [Linear; 2],
    positions: Tensor<2>,
    layers: Vec<Layer>,
    norm: Norm,
}

impl Encoder {
    pub fn load(weights: &Weights<'_>, Shape { d_model: width, encoder_layers, .. }: Shape) -> Result<Self> {
        let convolution = |module: &str, inputs: usize| Linear::of_convolution(weights, module, inputs, width);
        let layer = |index: usize| Layer::load(weights, &format!("encoder.layers.{index}"), width);
        Ok(Self {
            convolutions: [convolution("encoder.conv1", BANDS)?, convolution("encoder.conv2", width)?],
            positions: weights.of("encoder.embed_positions", [FRAMES / 2, width])?,
            layers: (0..encoder_layers).map(layer).collect::<Result<_>>()?,
            norm: Norm::load(weights, "encoder.layer_norm", width)?,
        })
    }

    pub fn forward(&self, log_mel: Vec<f32>) -> Tensor<2> {
        let frames = Tensor::<2>::from_data(TensorData::new(log_mel, [BANDS, FRAMES]), &self.positions.device());
        let [first, second] = &self.convolutions;
        let x = second.convolve(first.convolve(frames.transpose(), 1), 2) + self.positions.clone();
        self.norm
            .forward(self.layers.iter().fold(x, |x, layer| layer.feed_forward(layer.attention.forward(x, None, None))))
    }
}

pub struct Decoder {
    embeddings: Tensor<2>,
    positions: Tensor<2>,
    /// Each with its attention to the sound.
    layers: Vec<(Layer, Attention)>,
    norm: Norm,
}

impl Decoder {
    pub fn load(weights: &Weights<'_>, shape: Shape) -> Result<Self> {
        let width = shape.d_model;
        let layer = |index: usize| {
            let module = format!("decoder.layers.{index}");
            Ok((
                Layer::load(weights, &module, width)?,
                Attention::load(weights, &format!("{module}.encoder_attn"), width)?,
            ))
        };
        Ok(Self {
            embeddings: weights.of("decoder.embed_tokens", [shape.vocab_size, width])?,
            positions: weights.of("decoder.embed_positions", [shape.max_target_positions, width])?,
            layers: (0..shape.decoder_layers).map(layer).collect::<Result<_>>()?,
            norm: Norm::load(weights, "decoder.layer_norm", width)?,
        })
    }

    /// What each layer takes from the encoder's output.
    pub fn listen(&self, sound: &Tensor<2>) -> Vec<Memory> {
        self.layers.iter().map(|(_, listening)| listening.remember(sound)).collect()
    }

    /// The `[1, vocab]` logits after the first `length` of `[1, capacity]` tokens.
    pub fn forward(&self, tokens: Tensor<2, Int>, length: usize, sound: &[Memory]) -> Tensor<2> {
        let ([_, capacity], [_, width]) = (tokens.dims(), self.positions.dims());
        let hide_later = (0..capacity * capacity).map(|at| if at % capacity > at / capacity { -1e30f32 } else { 0.0 });
        let bias = Tensor::from_data(TensorData::new(hide_later.collect(), [1, capacity, capacity]), &tokens.device());
        let embedded = embedding(self.embeddings.clone(), tokens).reshape([capacity, width]);
        let mut x = embedded + self.positions.clone().slice(s![..capacity, ..]);
        for ((layer, listening), memory) in self.layers.iter().zip(sound) {
            x = layer.feed_forward(listening.forward(
                layer.attention.forward(x, None, Some(&bias)),
                Some(memory),
                None,
            ));
        }
        self.norm.forward(x.narrow(0, length - 1, 1)).matmul(self.embeddings.clone().transpose())
    }
}
