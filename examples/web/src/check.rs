//! The library's conformance suite, a case at a time.

use logit_sampler::check::{self, Suite};
use logit_sampler::{Gpu, wgpu};
use wasm_bindgen::prelude::*;

use crate::errors::watching;

#[wasm_bindgen]
pub struct Check {
    device: wgpu::Device,
    suite: Suite,
}

#[wasm_bindgen]
impl Check {
    pub fn cases() -> Vec<String> {
        check::cases().map(str::to_owned).collect()
    }

    pub async fn open() -> Result<Self, JsError> {
        let Gpu { device, queue, .. } = Gpu::open().await?;
        Ok(Self { suite: Suite::new(&device, &queue), device })
    }

    /// Rejects with the reason if the case fails.
    pub async fn run(&mut self, case: &str) -> Result<(), JsError> {
        watching(&self.device, self.suite.run(case)).await
    }
}
