//! `sample`: one token for each request.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use logit_sampler::Status;

use crate::lines::{Line, print_table};
use crate::names::status_name;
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
    Ok(statuses.iter().all(|&status| [Status::Ok, Status::Finished].map(status_name).contains(&status)))
}
