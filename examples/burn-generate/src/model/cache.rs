//! The key-value cache, and where new tokens stand in it.
//!
//! Prompts are padded on the left, so every row's next token goes to the same column. Rotary
//! embeddings depend only on the distance between tokens, so a column can serve as a position.

use std::ops::Range;

use burn::tensor::{Device, Int, Tensor, TensorData};

use super::Config;

/// Finite, so that the softmax of a padding token, which sees nothing, is not NaN.
const HIDDEN: f32 = -1e30;

pub struct Cache {
    pub(super) layers: Vec<LayerCache>,
    /// For each row, the columns before its prompt.
    padding: Vec<usize>,
    filled: usize,
    capacity: usize,
}

/// Both are `[rows, key heads, capacity, head size]`.
pub(super) struct LayerCache {
    pub keys: Tensor<4>,
    pub values: Tensor<4>,
}

/// What every layer needs to know about the tokens of one forward pass.
pub(super) struct Positions {
    pub rows: usize,
    pub columns: Range<usize>,
    /// Added to the attention scores: `[rows, 1, group size × columns, capacity]`.
    pub bias: Tensor<4>,
    cosines: Tensor<4>,
    sines: Tensor<4>,
}

impl Cache {
    /// The size is fixed, so that every decode step has the same shapes and runs the same kernels.
    pub(super) fn new(config: &Config, padding: Vec<usize>, columns: usize, device: &Device) -> Self {
        let capacity = columns.next_multiple_of(32);
        let zeros = || Tensor::zeros([padding.len(), config.key_heads, capacity, config.head_size()], device);
        let layers = (0..config.layers).map(|_| LayerCache { keys: zeros(), values: zeros() }).collect();
        Self { layers, padding, filled: 0, capacity }
    }

    /// Each row goes on from the row that `origins` gives it. They must all have the same padding.
    pub fn reorder(&mut self, origins: Tensor<1, Int>) {
        for tensor in self.layers.iter_mut().flat_map(|layer| [&mut layer.keys, &mut layer.values]) {
            *tensor = tensor.clone().select(0, origins.clone());
        }
    }

    /// Takes the next `count` columns.
    pub(super) fn advance(&mut self, count: usize, config: &Config, device: &Device) -> Positions {
        let columns = self.filled..self.filled + count;
        self.filled = columns.end;

        let (rows, queries) = (self.padding.len(), config.group_size() * count);
        let mut bias = Vec::with_capacity(rows * queries * self.capacity);
        for &first in &self.padding {
            for last in columns.clone().cycle().take(queries) {
                bias.extend((0..self.capacity).map(|key| if (first..=last).contains(&key) { 0.0 } else { HIDDEN }));
            }
        }
        let bias = Tensor::from_data(TensorData::new(bias, [rows, 1, queries, self.capacity]), device);

        let pairs = config.head_size() / 2;
        let frequencies = (0..pairs).map(|pair| config.rope_theta.powf(-(pair as f64) / pairs as f64));
        let table = |function: fn(f64) -> f64| {
            let angles = columns.clone().flat_map(|column| frequencies.clone().map(move |rate| rate * column as f64));
            let values: Vec<f32> = angles.map(|angle| function(angle) as f32).collect();
            Tensor::from_data(TensorData::new(values, [1, 1, count, pairs]), device)
        };
        Positions { rows, bias, cosines: table(f64::cos), sines: table(f64::sin), columns }
    }
}

impl Positions {
    /// Applies the rotary embedding to `[rows, heads, columns, head size]`.
    pub fn rotate(&self, heads: Tensor<4>) -> Tensor<4> {
        let pairs = heads.dims()[3] / 2;
        let (x, y) = (heads.clone().narrow(3, 0, pairs), heads.narrow(3, pairs, pairs));
        let (cos, sin) = (|| self.cosines.clone(), || self.sines.clone());
        Tensor::cat(vec![x.clone() * cos() - y.clone() * sin(), x * sin() + y * cos()], 3)
    }
}
