//! `sample`: one token for each request.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use logit_sampler::{Request, Sample, Status};
use serde::Serialize;

use crate::names::{status_name, token_name};
use crate::numbers::Logprob;
use crate::requests::Settings;
use crate::session::Session;
use crate::{adapters, draws, logits, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy or .safetensors file, or numbers such as "1.2,-0.5,3; 0,0,1"
    #[arg(allow_hyphen_values = true)]
    logits: String,
    /// The tensor to read, if the .safetensors file holds several
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// Columns from N on are padding
    #[arg(long, value_name = "N")]
    vocab: Option<u32>,
    /// JSON Lines, one request a line; the flags below fill in what a line leaves out
    #[arg(long, value_name = "FILE")]
    requests: Option<PathBuf>,
    /// Print one JSON object for each request
    #[arg(long)]
    json: bool,
    /// Draw N times, and show the counts beside the expected probabilities
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    draws: Option<u32>,
    /// Names for the tokens, in order of id
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    labels: Vec<String>,
    /// The same from a file, one name a line
    #[arg(long, value_name = "FILE", conflicts_with = "labels")]
    labels_file: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(arguments: &Arguments, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    let table = logits::read(&arguments.logits, arguments.tensor.as_deref(), arguments.vocab)?;
    let requests = match &arguments.requests {
        Some(path) => arguments.settings.for_file(path, table.layout())?,
        None => arguments.settings.for_rows(table.layout())?,
    };
    let labels = match &arguments.labels_file {
        Some(path) => text::read(path)?.lines().map(str::to_owned).collect(),
        None => arguments.labels.clone(),
    };
    let fixed_uniform = requests.iter().any(|request| request.uniform.is_some());
    ensure!(
        arguments.draws.is_none() || !fixed_uniform,
        "--draws needs a new uniform for each draw: give a seed, not a uniform"
    );

    let mut session = Session::new(adapters::open(adapter)?, &table)?;
    let out = &mut BufWriter::new(out);
    let mut statuses = Vec::new();
    if let Some(count) = arguments.draws {
        for request in &requests {
            let histogram =
                draws::Histogram::new(&mut session, &table.rows[request.row as usize], request, count, &labels)?;
            if arguments.json { text::json_line(out, &histogram) } else { histogram.print(out) }?;
            statuses.push(histogram.status);
        }
    } else {
        let samples = session.sample(&requests)?;
        let lines: Vec<Line> =
            requests.iter().zip(&samples).map(|(request, sample)| Line::new(request, sample)).collect();
        match arguments.json {
            true => lines.iter().try_for_each(|line| text::json_line(out, line))?,
            false => print_table(out, &lines, &labels)?,
        }
        statuses.extend(lines.iter().map(|line| line.status));
    }
    out.flush()?;
    Ok(statuses.iter().all(|&status| status == status_name(Status::Ok)))
}

#[derive(Serialize)]
struct Line {
    row: u32,
    status: &'static str,
    token: Option<u32>,
    prob: Option<f32>,
    kept: u32,
    #[serde(flatten)]
    logprobs: Option<Logprobs>,
}

#[derive(Serialize)]
struct Logprobs {
    logprob: Option<Logprob>,
    rank: Option<u32>,
    top_logprobs: Vec<TopLogprob>,
}

#[derive(Serialize)]
struct TopLogprob {
    token: u32,
    logprob: Logprob,
}

impl Line {
    fn new(request: &Request, sample: &Sample) -> Self {
        let found = sample.logprobs.as_ref();
        let top = found.into_iter().flat_map(|found| &found.top);
        let logprobs = request.top_logprobs.map(|_| Logprobs {
            logprob: found.map(|found| Logprob(found.logprob)),
            rank: found.map(|found| found.rank),
            top_logprobs: top.map(|&(token, logprob)| TopLogprob { token, logprob: Logprob(logprob) }).collect(),
        });
        let (token, prob) = (sample.token, sample.token.map(|_| sample.prob));
        Self { row: request.row, status: status_name(sample.status), token, prob, kept: sample.kept, logprobs }
    }
}

fn print_table(out: &mut dyn Write, lines: &[Line], labels: &[String]) -> Result<()> {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
    let cells = |line: &Line| {
        let logprobs = line.logprobs.as_ref();
        let top = logprobs.into_iter().flat_map(|logprobs| &logprobs.top_logprobs);
        vec![
            line.row.to_string(),
            line.status.to_owned(),
            or_dash(line.token.map(|token| token_name(token, labels))),
            or_dash(line.prob.map(|prob| if prob < 1e-3 { format!("{prob:.2e}") } else { format!("{prob:.4}") })),
            line.kept.to_string(),
            or_dash(logprobs.and_then(|logprobs| logprobs.logprob).map(|logprob| format!("{:.4}", logprob.0))),
            or_dash(logprobs.and_then(|logprobs| logprobs.rank).map(|rank| rank.to_string())),
            top.map(|top| format!("{}: {:.3}", token_name(top.token, labels), top.logprob.0))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    };
    let columns = if lines.iter().any(|line| line.logprobs.is_some()) { 8 } else { 5 };
    let rows: Vec<Vec<String>> = lines.iter().map(|line| cells(line)[..columns].to_vec()).collect();
    text::table(out, 3, &["row", "status", "token", "prob", "kept", "logprob", "rank", ""][..columns], &rows)
}
