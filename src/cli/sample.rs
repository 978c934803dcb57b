//! `sample`: one token for each request.

use std::io::Write;

use anyhow::{Result, ensure};
use logit_sampler::inspect;

use crate::draws::Histogram;
use crate::input::{self, Input};
use crate::lines::{Line, LineTable};
use crate::names::has_failed;
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object for each request
    #[arg(long)]
    json: bool,
    /// Draw N times, and show the counts beside the expected probabilities
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    draws: Option<u32>,
    #[command(flatten)]
    input: input::Arguments,
}

/// Returns whether no row failed.
pub fn run(arguments: &Arguments, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    let input = Input::read(&arguments.input)?;
    if arguments.draws.is_some() || input.names.spellings().is_none() {
        input.pass_over_stop_strings();
    }
    match arguments.draws {
        Some(draws) => draw_often(&input, draws, arguments.json, adapter, out),
        None => draw_once(&input, arguments.json, adapter, out),
    }
}

fn draw_once(input: &Input, json: bool, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    let mut session = input.session(adapter)?;
    let (mut all_well, mut lines) = (true, LineTable::default());
    let mut waiting = input.requests.iter().peekable();
    while waiting.peek().is_some() {
        let (mut requests, mut replays, mut load) = (Vec::new(), Vec::new(), 0.0);
        while let Some((request, replay)) = waiting.next_if(|_| load < 1.0).transpose()? {
            load += session.load_of(&request);
            requests.push(request);
            replays.push(replay);
        }
        for ((request, sample), replay) in requests.iter().zip(session.sample(&requests)?).zip(replays) {
            all_well &= !has_failed(sample.status);
            let line = Line::new(input, request, sample, replay);
            if json {
                text::json_line(out, &line.json(request, &input.names))?
            } else {
                lines.push(out, &line, &input.names)?
            }
        }
    }
    if !json {
        lines.finish(out)?;
    }
    Ok(all_well)
}

fn draw_often(input: &Input, draws: u32, json: bool, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    for entry in input.requests.iter() {
        let (request, _) = entry?;
        ensure!(request.uniform.is_none(), "--draws needs a new uniform for each draw: give a seed, not a uniform");
        ensure!(inspect::drafts(&request) == 0, "--draws counts one token a draw: leave out the draft tokens");
    }
    let (mut session, mut all_well) = (input.session(adapter)?, true);
    for entry in input.requests.iter() {
        let (request, replay) = entry?;
        let (mut histogram, last) =
            Histogram::new(&mut session, &input.rows_of(&request, 0), &request, draws, &input.names)?;
        (histogram.replay, histogram.nan_token) = (replay, input.nan_token(&request, &last));
        all_well &= !has_failed(last.status);
        if json { text::json_line(out, &histogram) } else { histogram.print(out, &input.names) }?;
    }
    Ok(all_well)
}
