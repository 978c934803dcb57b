//! Many draws of one request, beside what the reference expects.

use std::io::Write;

use anyhow::Result;
use logit_sampler::{Request, Sample, inspect, reference};
use serde::Serialize;

use crate::names::{Names, Token, id_alone, name_of};
use crate::requests::Replay;
use crate::session::Session;
use crate::text;

/// The table lumps together whatever comes after this many tokens.
const MOST_SHOWN: usize = 20;

#[derive(Serialize)]
struct Bin {
    #[serde(flatten)]
    token: Token,
    count: u32,
    expected: f64,
}

#[derive(Serialize)]
pub struct Histogram {
    row: u32,
    status: String,
    draws: u32,
    /// The likeliest tokens and all that were drawn, likeliest first.
    histogram: Vec<Bin>,
    #[serde(flatten)]
    pub replay: Replay,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "id_alone")]
    pub nan_token: Option<Token>,
}

impl Histogram {
    /// Also returns the last draw.
    pub fn new(
        session: &mut Session,
        logits: &[f32],
        request: &Request,
        draws: u32,
        names: &Names,
    ) -> Result<(Self, Sample)> {
        let expected = expected(logits, request)?;
        let mut counts = vec![0; expected.len()];
        let mut batch = vec![request.clone(); (session.load_of(request).recip() as u32).clamp(1, draws) as usize];
        let mut samples = Vec::new();
        for first in (0..draws).step_by(batch.len()) {
            batch.truncate((draws - first) as usize);
            (first..).zip(&mut batch).for_each(|(draw, own)| inspect::set_steps_after(own, request, draw));
            samples = session.sample(&batch)?;
            samples.iter().filter_map(|sample| sample.token).for_each(|token| counts[token as usize] += 1);
        }
        let last = samples.pop().expect("at least one draw");

        let mut bins = Vec::from_iter((0..).zip(counts).zip(expected));
        bins.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let shown = bins
            .into_iter()
            .enumerate()
            .filter(|&(rank, ((_, count), expected))| count > 0 || (rank < MOST_SHOWN && expected > 0.0));
        let histogram =
            shown.map(|(_, ((id, count), expected))| Bin { token: names.token(id), count, expected }).collect();
        let (row, status) = (request.row, name_of(last.status));
        Ok((Self { row, status, draws, histogram, replay: Replay::default(), nan_token: None }, last))
    }

    pub fn print(&self, out: &mut dyn Write, names: &Names) -> Result<()> {
        let seed = self.replay.seed.map_or(String::new(), |seed| format!(", seed {seed}"));
        let nan =
            self.nan_token.as_ref().map_or(String::new(), |token| format!(", first at token {}", names.shown(token)));
        writeln!(out, "row {}: {}{nan}, {} draws{seed}", self.row, self.status, self.draws)?;
        let cells = |name: String, count: u32, expected: f64| {
            let share = f64::from(count) / f64::from(self.draws);
            vec![name, count.to_string(), format!("{share:.4}"), format!("{expected:.4}"), text::bar(share)]
        };
        let (shown, rest) = self.histogram.split_at(self.histogram.len().min(MOST_SHOWN));
        let mut rows: Vec<_> =
            shown.iter().map(|bin| cells(names.shown(&bin.token), bin.count, bin.expected)).collect();
        if !rest.is_empty() {
            let expected = 1.0 - shown.iter().map(|bin| bin.expected).sum::<f64>();
            rows.push(cells("all others".to_owned(), rest.iter().map(|bin| bin.count).sum(), expected));
        }
        if !rows.is_empty() {
            text::table(out, 1, &["token", "count", "share", "expected", ""], &rows)?;
        }
        Ok(writeln!(out)?)
    }
}

/// Over many draws, XTC mixes two distributions.
fn expected(logits: &[f32], request: &Request) -> Result<Vec<f64>> {
    if !request.xtc_uniforms.is_empty() {
        return Ok(reference::distribution(logits, request)?.probabilities);
    }
    let with = |probability: f32| reference::distribution(logits, &request.clone().xtc_probability(probability));
    let pairs = with(0.0)?.probabilities.into_iter().zip(with(1.0)?.probabilities);
    Ok(pairs.map(|(without, with)| without + f64::from(request.xtc_probability) * (with - without)).collect())
}
