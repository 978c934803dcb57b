//! Uploads the tensors of a safetensors file.

use anyhow::{Result, bail, ensure};
use burn::tensor::{Device, Tensor, TensorData};
use safetensors::{Dtype, SafeTensors};

pub struct Weights<'a> {
    file: SafeTensors<'a>,
    device: &'a Device,
}

impl<'a> Weights<'a> {
    pub fn parse(bytes: &'a [u8], device: &'a Device) -> Result<Self> {
        Ok(Self { file: SafeTensors::deserialize(bytes)?, device })
    }

    /// A module's weight as f32, since WGSL has no bf16.
    pub fn of<const D: usize>(&self, module: &str, shape: [usize; D]) -> Result<Tensor<D>> {
        self.named(format!("model.{module}.weight"), shape)
    }

    /// A module's bias, as a row.
    pub fn bias(&self, module: &str, width: usize) -> Result<Tensor<2>> {
        Ok(self.named(format!("model.{module}.bias"), [width])?.unsqueeze())
    }

    fn named<const D: usize>(&self, name: String, shape: [usize; D]) -> Result<Tensor<D>> {
        let stored = self.file.tensor(&name)?;
        ensure!(stored.shape() == shape, "{name} has the shape {:?}, but must have {shape:?}", stored.shape());
        let widen = |&[low, high]: &[u8; 2]| f32::from_le_bytes([0, 0, low, high]);
        let values: Vec<f32> = match stored.dtype() {
            Dtype::BF16 => stored.data().as_chunks().0.iter().map(widen).collect(),
            Dtype::F32 => stored.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            other => bail!("{name} is {other}, but must be BF16 or F32"),
        };
        Ok(Tensor::from_data(TensorData::new(values, shape), self.device))
    }

    /// A linear module's weight, as the right-hand side of a product.
    pub fn linear(&self, module: &str, inputs: usize, outputs: usize) -> Result<Tensor<2>> {
        Ok(self.of(module, [outputs, inputs])?.transpose())
    }
}
