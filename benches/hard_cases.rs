//! Rows that take the kernels' rare routes beside real ones, and histories that repeat without end.

use std::error::Error;
use std::time::Duration;

use logit_sampler::bench::{Case, Rig, Workload, rare_rows, real_rows};
use logit_sampler::{Dtype, Gpu, Request};

const VOCAB: u32 = 151_936;

/// Over the floor.
fn ratio(gpu: &Gpu, rows: Vec<Vec<f32>>, request: Request) -> Result<f64, Box<dyn Error + Send + Sync>> {
    let mut rig = Rig::new(gpu, rows).with_settings(vec![request.seed(1)]);
    rig.load(Case { workload: Workload::Settings, batch: 16, vocab: VOCAB, dtype: Dtype::F32 })?;
    let measured = rig.measure(Duration::from_millis(500))?;
    Ok(measured.time.median / measured.floor.median)
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let gpu = pollster::block_on(Gpu::open())?;
    for rare in rare_rows(VOCAB) {
        let ordinary = ratio(&gpu, real_rows(), rare.request.clone())?;
        println!("{}: {:.1}x real rows", rare.route, ratio(&gpu, vec![rare.row], rare.request)? / ordinary);
    }
    for (name, period) in [("one token", 1), ("a phrase of five", 5)] {
        let request = Request::new(0).top_k(50).dry_multiplier(0.8).no_repeat_ngram_size(4).repetition_penalty(1.1);
        let of_length =
            |length: u32| ratio(&gpu, real_rows(), request.clone().output((0..length).map(|index| index % period)));
        println!("100,000 tokens of {name}: {:.1}x 10,000", of_length(100_000)? / of_length(10_000)?);
    }
    Ok(())
}
