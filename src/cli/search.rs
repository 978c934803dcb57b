//! `search`: whole beam searches, with the rows of a file standing in for a model.

use std::io::Write;

use anyhow::{Result, ensure};
use logit_sampler::{Hypothesis, Status};
use serde::Serialize;

use crate::input::{self, Input};
use crate::names::{Names, has_failed, name_of};
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object for each request
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Arguments,
}

#[derive(Serialize)]
struct Line<'a> {
    row: u32,
    status: Status,
    beams: Vec<Found<'a>>,
}

#[derive(Serialize)]
struct Found<'a> {
    #[serde(flatten)]
    hypothesis: &'a Hypothesis,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

impl<'a> Found<'a> {
    fn new(hypothesis: &'a Hypothesis, names: &Names) -> Self {
        let spell = |spellings: &[Vec<u8>]| {
            let bytes = hypothesis.tokens.iter().filter_map(|&token| spellings.get(token as usize)).flatten();
            text::with_bytes_escaped(&Vec::from_iter(bytes.copied()), str::to_owned)
        };
        Self { hypothesis, text: names.spellings().map(spell) }
    }
}

/// Returns whether no search failed.
pub fn run(arguments: &Arguments, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    let input = Input::read_searches(&arguments.input)?;
    if input.stop_strings().is_none() {
        input.pass_over_stop_strings();
    }
    for (number, entry) in (1..).zip(input.requests.iter()) {
        ensure!(entry?.0.beams > 0, "request {number} is no search: give beams, and max_tokens");
    }
    let (mut session, mut all_well, mut table) = (input.session(adapter)?, true, Vec::new());
    for entry in input.requests.iter() {
        let (request, _) = entry?;
        let update = session.search(&request, input.stop_strings())?;
        all_well &= !has_failed(update.status);
        let beams = update.hypotheses.iter().map(|hypothesis| Found::new(hypothesis, &input.names)).collect();
        let line = Line { row: request.row, status: update.status, beams };
        if arguments.json { text::json_line(out, &line)? } else { table.extend(table_rows(&line, &input.names)) }
    }
    if !arguments.json {
        text::table(out, 2, &["row", "status", "score", "finish", ""], &table)?;
    }
    Ok(all_well)
}

fn table_rows(line: &Line<'_>, names: &Names) -> Vec<Vec<String>> {
    let cells = |&Found { hypothesis: found, .. }: &Found<'_>| {
        let tokens = Vec::from_iter(found.tokens.iter().map(|&token| names.shown(&names.token(token))));
        [format!("{:.4}", found.score), name_of(found.finish), tokens.join(", ")]
    };
    let nothing = line.beams.is_empty().then(|| ["-", "-", ""].map(str::to_owned));
    let row = |cells: [String; 3]| [line.row.to_string(), name_of(line.status)].into_iter().chain(cells).collect();
    line.beams.iter().map(cells).chain(nothing).map(row).collect()
}
