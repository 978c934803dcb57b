//! Rows that take the kernels' rare routes beside real ones, histories that repeat without end, and one
//! demanding request among plain ones.

use std::error::Error;

use logit_sampler::bench::{Case, Rig, Spread, Workload, rare_rows, real_rows};
use logit_sampler::{Dtype, Gpu, Request, Scored};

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

/// The time of one batch over that of its two parts.
fn among_plain(gpu: &Gpu, request: Request) -> Result<f64, Failure> {
    let plain = vec![Request::new(0).top_k(50).seed(1); 255];
    let batch_of = |requests: Vec<Request>| {
        let case =
            Case { workload: Workload::Settings, batch: requests.len() as u32, vocab: 32_000, dtype: Dtype::F32 };
        let mut rig = Rig::new(gpu, real_rows()).with_settings(requests);
        rig.load(case).map(|()| rig)
    };
    let mut whole = batch_of([plain.clone(), vec![request.clone()]].concat())?;
    let (mut most, mut one) = (batch_of(plain)?, batch_of(vec![request])?);
    let ratios = (0..11).map(|_| Ok(whole.step()?.1.best() / (most.step()?.1.best() + one.step()?.1.best())));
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
    let plain = Request::new(0).seed(1);
    for (name, request) in [
        ("4,096 scores", plain.clone().score(Scored::new(Vec::from_iter(0..4096)))),
        ("DRY over 100,000 tokens", plain.clone().output((0..100_000).map(|id| id % 30_000)).dry_multiplier(0.8)),
        ("128 logprobs", plain.clone().top_logprobs(128)),
        ("five filters", plain.clone().top_n_sigma(3.0).top_k(500).top_p(0.9).typical_p(0.9).eta_cutoff(1e-3)),
    ] {
        println!("{name} among 255 plain requests: {:.2}x the two apart", among_plain(&gpu, request)?);
    }
    Ok(())
}
