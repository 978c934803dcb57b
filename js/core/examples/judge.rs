//! Holds samples from JavaScript to the crate's reference, for the tests.
//!
//! Its arguments are a file of f32 rows and their length. Each line of its input has a request's
//! `settings` and its `sample`, and each line of its output is a mismatch.

use std::error::Error;

use logit_sampler::reference;
use logit_sampler::settings::Settings;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    settings: Settings,
    sample: Sample,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sample {
    token: Option<u32>,
    prob: f32,
    kept: u32,
    mirostat_mu: Option<f32>,
    logprobs: Option<Logprobs>,
    scores: Vec<Score>,
}

#[derive(Deserialize)]
struct Logprobs {
    logprob: f32,
    rank: u32,
    top: Vec<Score>,
}

#[derive(Deserialize)]
struct Score {
    token: u32,
    logprob: f32,
    #[serde(default)]
    rank: u32,
}

fn judge(logits: &[f32], vocab: usize, Case { settings, sample }: Case) -> Result<(), Box<dyn Error>> {
    let request = settings.request(vocab as u32)?;
    let rows = [request.row].into_iter().chain(request.guidance_row);
    let row = &Vec::from_iter(rows.flat_map(|row| &logits[row as usize * vocab..][..vocab]).copied());
    // Only the crate can make a sample, so one of its own is overwritten.
    let mut own = reference::sample(row, &request)?;
    if (own.logprobs.is_some(), own.scores.len()) != (sample.logprobs.is_some(), sample.scores.len()) {
        return Err("it lacks logprobs or scores".into());
    }
    (own.token, own.prob, own.kept, own.mirostat_mu) = (sample.token, sample.prob, sample.kept, sample.mirostat_mu);
    if let Some((own, given)) = own.logprobs.as_mut().zip(sample.logprobs) {
        (own.logprob, own.rank) = (given.logprob, given.rank);
        own.top = given.top.iter().map(|top| (top.token, top.logprob)).collect();
    }
    for (own, given) in own.scores.iter_mut().zip(sample.scores) {
        (own.token, own.logprob, own.rank) = (given.token, given.logprob, given.rank);
    }
    Ok(reference::judge(row, &request, &own)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, path, vocab] = &Vec::from_iter(std::env::args())[..] else { return Err("usage: judge ROWS VOCAB".into()) };
    let logits: Vec<f32> = bytemuck::pod_collect_to_vec(&std::fs::read(path)?);
    for line in std::io::stdin().lines() {
        let line = line?;
        if let Err(mismatch) = judge(&logits, vocab.parse()?, serde_json::from_str(&line)?) {
            println!("{line}: {mismatch}");
        }
    }
    Ok(())
}
