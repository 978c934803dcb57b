//! Rows that take the kernels' rare routes beside real ones, and histories that repeat without end.

use std::error::Error;

use logit_sampler::bench::{Case, Rig, Spread, Workload, rare_rows, real_rows};
use logit_sampler::{Dtype, Gpu, Request};

const VOCAB: u32 = 151_936;

type Failure = Box<dyn Error + Send + Sync>;

fn rig(gpu: &Gpu, rows: Vec<Vec<f32>>, request: Request) -> Result<Rig, Failure> {
    let mut rig = Rig::new(gpu, rows).with_settings(vec![request.seed(1)]);
    rig.load(Case { workload: Workload::Settings, batch: 16, vocab: VOCAB, dtype: Dtype::F32 })?;
    Ok(rig)
}

/// They take turns, so that both meet the same machine.
fn ratio(mut hard: Rig, mut ordinary: Rig) -> Result<f64, Failure> {
    let ratios = (0..21).map(|_| Ok(hard.step()?.1.best() / ordinary.step()?.1.best()));
    Ok(Spread::of(ratios.collect::<Result<Vec<_>, Failure>>()?).median)
}

fn main() -> Result<(), Failure> {
    let gpu = pollster::block_on(Gpu::open())?;
    for rare in rare_rows(VOCAB) {
        let ordinary = rig(&gpu, real_rows(), rare.request.clone())?;
        println!("{}: {:.1}x real rows", rare.route, ratio(rig(&gpu, vec![rare.row], rare.request)?, ordinary)?);
    }
    for (name, period) in [("one token", 1), ("a phrase of five", 5)] {
        let request = Request::new(0).top_k(50).dry_multiplier(0.8).no_repeat_ngram_size(4).repetition_penalty(1.1);
        let of_length =
            |length: u32| rig(&gpu, real_rows(), request.clone().output((0..length).map(|index| index % period)));
        println!("100,000 tokens of {name}: {:.1}x 10,000", ratio(of_length(100_000)?, of_length(10_000)?)?);
    }
    Ok(())
}
