//! What `sample` prints for each request: a JSON object, or a row of a table.

use std::io::Write;

use anyhow::Result;
use logit_sampler::{Request, Sample};
use serde::Serialize;

use crate::names::{finish_name, status_name, token_name};
use crate::numbers::Logprob;
use crate::text;

#[derive(Serialize)]
pub struct Line {
    row: u32,
    pub status: &'static str,
    token: Option<u32>,
    prob: Option<f32>,
    kept: u32,
    #[serde(flatten)]
    logprobs: Option<Logprobs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scores: Option<Vec<Score>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mirostat_mu: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finish: Option<&'static str>,
}

#[derive(Serialize)]
struct Score {
    token: u32,
    logprob: Logprob,
    rank: u32,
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
    pub fn new(request: &Request, sample: &Sample) -> Self {
        let found = sample.logprobs.as_ref();
        let top = found.into_iter().flat_map(|found| &found.top);
        let logprobs = request.top_logprobs.map(|_| Logprobs {
            logprob: found.map(|found| Logprob(found.logprob)),
            rank: found.map(|found| found.rank),
            top_logprobs: top.map(|&(token, logprob)| TopLogprob { token, logprob: Logprob(logprob) }).collect(),
        });
        let (token, prob) = (sample.token, sample.token.map(|_| sample.prob));
        let scores = sample.scores.iter().map(|score| Score {
            token: score.token,
            logprob: Logprob(score.logprob),
            rank: score.rank,
        });
        Self {
            row: request.row,
            status: status_name(sample.status),
            token,
            prob,
            kept: sample.kept,
            logprobs,
            scores: request.score.as_ref().map(|_| scores.collect()),
            mirostat_mu: sample.mirostat_mu,
            finish: sample.finish.map(finish_name),
        }
    }
}

/// A column that no line has a value for is left out, but for the first five.
pub fn print_table(out: &mut dyn Write, lines: &[Line], labels: &[String]) -> Result<()> {
    const HEADINGS: [&str; 11] =
        ["row", "status", "token", "prob", "kept", "finish", "mu", "logprob", "rank", "", "scores"];
    let name = |token: u32| token_name(token, labels);
    let cells = |line: &Line| {
        let logprobs = line.logprobs.as_ref();
        let top = |top: &TopLogprob| format!("{}: {:.3}", name(top.token), top.logprob.0);
        let score = |score: &Score| format!("{}: {:.3} (rank {})", name(score.token), score.logprob.0, score.rank);
        [
            Some(line.row.to_string()),
            Some(line.status.to_owned()),
            line.token.map(name),
            line.prob.map(|prob| if prob < 1e-3 { format!("{prob:.2e}") } else { format!("{prob:.4}") }),
            Some(line.kept.to_string()),
            line.finish.map(str::to_owned),
            line.mirostat_mu.map(|mu| format!("{mu:.3}")),
            logprobs.and_then(|logprobs| logprobs.logprob).map(|logprob| format!("{:.4}", logprob.0)),
            logprobs.and_then(|logprobs| logprobs.rank).map(|rank| rank.to_string()),
            logprobs.map(|logprobs| Vec::from_iter(logprobs.top_logprobs.iter().map(top)).join(", ")),
            line.scores.as_ref().map(|scores| Vec::from_iter(scores.iter().map(score)).join(", ")),
        ]
    };
    let rows: Vec<_> = lines.iter().map(cells).collect();
    let shown = Vec::from_iter(
        (0..HEADINGS.len()).filter(|&column| column < 5 || rows.iter().any(|row| row[column].is_some())),
    );
    let filled = |row: &[Option<String>; 11]| {
        shown.iter().map(|&column| row[column].clone().unwrap_or_else(|| "-".to_owned())).collect()
    };
    text::table(
        out,
        3,
        &Vec::from_iter(shown.iter().map(|&column| HEADINGS[column])),
        &Vec::from_iter(rows.iter().map(filled)),
    )
}
