//! `explain`: each request's [`Explanation`], as text, JSON or a plot.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use logit_sampler::inspect;

use crate::explanation::Explanation;
use crate::input::{self, Input};
use crate::names::has_failed;
use crate::{plots, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object for each request
    #[arg(long)]
    json: bool,
    /// Write a plot of the one request
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// How many leading tokens to show, from before the stages and from after them
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    top: u32,
    #[command(flatten)]
    input: input::Arguments,
}

/// Returns whether no row failed.
pub fn run(arguments: &Arguments, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    let input = Input::read(&arguments.input)?;
    input.pass_over_stop_strings();
    let count = input.requests.len();
    ensure!(
        arguments.svg.is_none() || count == 1,
        "--svg plots one request, and there are {count}: choose one with --row"
    );
    for entry in input.requests.iter() {
        ensure!(inspect::drafts(&entry?.0) == 0, "explain follows one row: leave out the draft tokens");
    }
    let (mut session, mut all_well) = (input.session(adapter)?, true);
    for entry in input.requests.iter() {
        let (explanation, status) = Explanation::new(&mut session, &input, entry?, arguments.top)?;
        all_well &= !has_failed(status);
        if let Some(path) = &arguments.svg {
            let svg = plots::explanation(&explanation, &input.names)?;
            std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
        }
        if arguments.json { text::json_line(out, &explanation) } else { explanation.print(out, &input.names) }?;
    }
    Ok(all_well)
}
