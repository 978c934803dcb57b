//! The CPU back end: the worst rows that we know beside real ones, and the cost of a long history.

use std::error::Error;
use std::time::Instant;

use logit_sampler::bench::{Case, CpuRig, Spread, Workload, rare_rows, real_rows};
use logit_sampler::cpu::{Batch, Sampler, Sequences};
use logit_sampler::{Dtype, Layout, Request};

const VOCAB: u32 = 151_936;

type Failure = Box<dyn Error + Send + Sync>;

fn hard_rows() -> Vec<(&'static str, Vec<f32>)> {
    let row = |logit: fn(f32) -> f32| Vec::from_iter((0..VOCAB).map(|id| logit(id as f32)));
    let built = [
        ("equal logits", row(|_| 1.0)),
        ("equal logits but for one a chunk", row(|id| if id % 64.0 == 9.0 { -9.0 } else { 1.0 })),
        ("rising logits", row(|id| id * 1e-6)),
        ("falling logits", row(|id| id * -1e-6)),
        ("a roof", row(|id| (id - 75_968.0).abs() * -1e-6)),
        ("a saw", row(|id| id % 64.0 * 1e-3)),
        ("the best chunks folded together", row(|id| if id % 8192.0 < 49.0 * 64.0 { 1.0 + id * 1e-7 } else { 0.0 })),
        ("every size of logit", row(|id| (id % 250.0 - 250.0).exp2())),
        ("subnormal logits", row(|id| id * 1e-44)),
        ("subnormal weights", row(|id| if id % 64.0 == 0.0 { 0.0 } else { -87.7 })),
        ("+inf everywhere", row(|_| f32::INFINITY)),
    ];
    built.into_iter().chain(rare_rows(VOCAB).map(|rare| (rare.route, rare.row))).collect()
}

fn rig(rows: Vec<Vec<f32>>, workload: Workload) -> Result<CpuRig, Failure> {
    let mut rig = CpuRig::new(rows);
    rig.load(Case { workload, batch: 1, vocab: VOCAB, dtype: Dtype::F32 }).map(|()| rig)
}

fn worst_rows() -> Result<(), Failure> {
    use Workload::*;
    for workload in [Greedy, Temperature, TopKTopP, MinP, TopP, WideTopP, Serving, LlamaCpp, Typical, Xtc, WideTopK] {
        let (mut ordinary, mut worst) = (rig(real_rows(), workload)?, (0.0, ""));
        for (name, row) in hard_rows() {
            let mut hard = rig(vec![row], workload)?;
            let ratios = (0..21).map(|_| Ok(hard.lap()?.0 / ordinary.lap()?.0));
            let ratio = Spread::of(ratios.collect::<Result<Vec<_>, Failure>>()?).median;
            worst = if ratio > worst.0 { (ratio, name) } else { worst };
        }
        println!("{}: at worst {:.1}x real rows, on {}", workload.name(), worst.0, worst.1);
    }
    Ok(())
}

/// The median step on a sequence whose prompt has this many tokens, of 2,000 different ones.
fn step_after(length: u32) -> Result<f64, Failure> {
    let (mut sampler, mut pool, row) = (Sampler::new(), Sequences::new(1, length + 999)?, real_rows().remove(8));
    let sequence = pool.create(&Vec::from_iter((0..length).map(|index| index * 7 % 2000)), &[])?;
    let requests = [Request::new(0).top_k(50).repetition_penalty(1.1).seed(1).auto_step(true).sequence(sequence)];
    let step = |_| {
        let start = Instant::now();
        sampler.run(Batch::new(&row, Layout::new(Dtype::F32, 1, row.len() as u32), &requests).sequences(&pool))?;
        Ok(start.elapsed().as_secs_f64())
    };
    Ok(Spread::of((0..999).map(step).collect::<Result<Vec<_>, Failure>>()?).median)
}

fn main() -> Result<(), Failure> {
    worst_rows()?;
    println!(
        "penalties over a sequence of 1,000,000 tokens: {:.2}x 10,000",
        step_after(1_000_000)? / step_after(10_000)?
    );
    Ok(())
}
