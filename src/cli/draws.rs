//! Many draws of one request on the GPU, beside what the CPU reference expects.

use std::io::Write;

use anyhow::Result;
use logit_sampler::{Request, reference};
use serde::Serialize;

use crate::names::{status_name, token_name};
use crate::session::Session;
use crate::text;

/// The table lumps together whatever comes after this many tokens.
const MOST_SHOWN: usize = 20;

#[derive(Serialize)]
struct Bin<'a> {
    token: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    count: u32,
    expected: f64,
}

#[derive(Serialize)]
pub struct Histogram<'a> {
    row: u32,
    pub status: &'static str,
    draws: u32,
    /// The likeliest tokens and all that were drawn, likeliest first.
    histogram: Vec<Bin<'a>>,
    #[serde(skip)]
    labels: &'a [String],
}

impl<'a> Histogram<'a> {
    pub fn new(
        session: &mut Session,
        logits: &[f32],
        request: &Request,
        draws: u32,
        labels: &'a [String],
    ) -> Result<Self> {
        let mut counts = vec![0; logits.len()];
        let mut status = logit_sampler::Status::Ok;
        let chunk = session.requests_per_submit() as u32;
        for first in (0..draws).step_by(chunk as usize) {
            let steps = (first..draws.min(first + chunk)).map(|draw| request.step.wrapping_add(draw.into()));
            for sample in session.sample(&steps.map(|step| request.clone().step(step)).collect::<Vec<_>>())? {
                status = sample.status;
                sample.token.into_iter().for_each(|token| counts[token as usize] += 1);
            }
        }

        let bins = (0..).zip(counts).zip(expected(logits, request)?);
        let label = |token: u32| labels.get(token as usize).map(String::as_str);
        let mut bins: Vec<Bin<'_>> =
            bins.map(|((token, count), expected)| Bin { token, label: label(token), count, expected }).collect();
        bins.sort_by(|a, b| b.expected.total_cmp(&a.expected));
        let shown = bins
            .into_iter()
            .enumerate()
            .filter(|(rank, bin)| bin.count > 0 || (*rank < MOST_SHOWN && bin.expected > 0.0));
        Ok(Self {
            row: request.row,
            status: status_name(status),
            draws,
            histogram: shown.map(|(_, bin)| bin).collect(),
            labels,
        })
    }

    pub fn print(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "row {}: {}, {} draws", self.row, self.status, self.draws)?;
        let cells = |name: String, count: u32, expected: f64| {
            let share = f64::from(count) / f64::from(self.draws);
            vec![name, count.to_string(), format!("{share:.4}"), format!("{expected:.4}"), text::bar(share)]
        };
        let (shown, rest) = self.histogram.split_at(self.histogram.len().min(MOST_SHOWN));
        let mut rows: Vec<_> =
            shown.iter().map(|bin| cells(token_name(bin.token, self.labels), bin.count, bin.expected)).collect();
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
