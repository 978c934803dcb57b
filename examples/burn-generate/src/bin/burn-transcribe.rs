//! Transcribes a WAV file with whisper-tiny.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use burn_generate::whisper::Whisper;
use clap::Parser;
use logit_sampler::Status;

/// Transcribes English with timestamps.
#[derive(Parser)]
struct Arguments {
    /// Up to 30 seconds: one channel of 16 bits at 16,000 Hz
    wav: PathBuf,
    /// Timestamps included
    #[arg(long, default_value_t = 61)]
    max_tokens: u32,
}

fn main() -> Result<()> {
    let Arguments { wav, max_tokens } = Arguments::parse();
    let whisper = Whisper::load(max_tokens)?;
    let samples = Vec::from_iter(whisper.transcribe(&wav)?.into_iter().map(|step| step.sample));
    ensure!(samples.iter().all(|sample| sample.status == Status::Ok), "the model gave a row with no token to draw");
    println!("{}", whisper.show(&Vec::from_iter(samples.iter().filter_map(|sample| sample.token)))?);
    // Below -1, Whisper's own decoder would try again at a higher temperature.
    let logprobs = samples.iter().filter_map(|sample| Some(sample.logprobs.as_ref()?.logprob));
    eprintln!("mean logprob: {:.3}", logprobs.sum::<f32>() / samples.len() as f32);
    Ok(())
}
