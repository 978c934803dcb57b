//! Two ways from a tensor of logits to a tensor of tokens.

mod cpu;
mod gpu;

use anyhow::Result;
use burn::tensor::{Int, Tensor};
use logit_sampler::{Finish, Request};

pub use cpu::OnCpu;
pub use gpu::{OnGpu, PATIENCE};

/// Where tokens are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SampleOn {
    /// By logit-sampler, from logits that stay where they are.
    #[default]
    Gpu,
    /// By its CPU back end on one thread, from logits that are read back.
    Cpu,
}

/// What one step gave one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Drawn {
    /// Absent if the row had finished already, or has failed.
    pub token: Option<u32>,
    pub finish: Option<Finish>,
}

/// Waits until the host knows what each row drew.
pub type Pending = Box<dyn FnOnce() -> Result<Vec<Drawn>>>;

/// Draws for one batch, and keeps its histories.
pub trait Sampling {
    /// Takes a request for each row of `logits`, and gives the `[rows, 1]` tokens for the next forward pass.
    fn draw(&mut self, logits: Tensor<2>, requests: Vec<Request>) -> Result<(Tensor<2, Int>, Pending)>;
}
