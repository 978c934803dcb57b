//! What `sample` prints for each request: a JSON object, or a row of a table.

use std::io::Write;

use anyhow::Result;
use logit_sampler::{Finish, Request, Sample};
use serde::Serialize;

use crate::input::Input;
use crate::names::{Names, Token, finish_name, status_name};
use crate::requests::Replay;
use crate::text;

#[derive(Serialize)]
pub struct Line {
    row: u32,
    status: &'static str,
    #[serde(flatten)]
    token: Token,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<Vec<Line>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<Vec<u32>>,
    #[serde(flatten)]
    replay: Replay,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "id_alone")]
    nan_token: Option<Token>,
}

pub fn id_alone<S: serde::Serializer>(token: &Option<Token>, serializer: S) -> Result<S::Ok, S::Error> {
    token.as_ref().and_then(|token| token.token).serialize(serializer)
}

#[derive(Serialize)]
struct Score {
    #[serde(flatten)]
    token: Token,
    logprob: Logprob,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u32>,
}

#[derive(Serialize)]
struct Logprobs {
    logprob: Option<Logprob>,
    rank: Option<u32>,
    top_logprobs: Vec<Score>,
}

/// Writes negative infinity as `"-inf"`.
#[derive(Clone, Copy)]
struct Logprob(f32);

impl Serialize for Logprob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 == f32::NEG_INFINITY { serializer.serialize_str("-inf") } else { serializer.serialize_f32(self.0) }
    }
}

impl Line {
    pub fn new(input: &Input, request: &Request, sample: &Sample, replay: Replay) -> Self {
        let accepted = sample
            .positions()
            .zip(&sample.accepted)
            .map(|(position, draft)| Self { row: request.row + position, ..Self::of(&input.names, request, draft) });
        Self {
            accepted: request.draft.as_ref().map(|_| accepted.collect()),
            path: request.draft.as_ref().filter(|draft| !draft.parents.is_empty()).map(|_| sample.path.clone()),
            finish: input
                .ends_a_stop_string(request, sample)
                .then_some(Finish::Stop)
                .or(sample.finish)
                .map(finish_name),
            nan_token: input.nan_token(request, sample),
            replay,
            ..Self::of(&input.names, request, sample)
        }
    }

    fn of(names: &Names, request: &Request, sample: &Sample) -> Self {
        let score =
            |token: u32, logprob: f32, rank| Score { token: names.token(token), logprob: Logprob(logprob), rank };
        let found = sample.logprobs.as_ref();
        let top = found.into_iter().flat_map(|found| &found.top);
        let logprobs = request.top_logprobs.map(|_| Logprobs {
            logprob: found.map(|found| Logprob(found.logprob)),
            rank: found.map(|found| found.rank),
            top_logprobs: top.map(|&(token, logprob)| score(token, logprob, None)).collect(),
        });
        let scores = sample.scores.iter().map(|own| score(own.token, own.logprob, Some(own.rank)));
        Self {
            row: request.row,
            status: status_name(sample.status),
            token: sample.token.map_or_else(Token::default, |token| names.token(token)),
            prob: sample.token.map(|_| sample.prob),
            kept: sample.kept,
            logprobs,
            scores: request.score.as_ref().map(|_| scores.collect()),
            mirostat_mu: sample.mirostat_mu,
            finish: sample.finish.map(finish_name),
            accepted: None,
            path: None,
            replay: Replay::default(),
            nan_token: None,
        }
    }

    /// Under each of `HEADINGS`.
    fn cells(&self, names: &Names) -> [Option<String>; HEADINGS.len()] {
        let logprobs = self.logprobs.as_ref();
        let score = |score: &Score| {
            let rank = score.rank.map_or(String::new(), |rank| format!(" (rank {rank})"));
            format!("{}: {:.3}{rank}", names.shown(&score.token), score.logprob.0)
        };
        let scores = |scores: &Vec<Score>| Vec::from_iter(scores.iter().map(score)).join(", ");
        let coins = &self.replay.xtc_uniforms;
        [
            Some(self.row.to_string()),
            Some(self.status.to_owned()),
            Some(names.shown(&self.token)),
            self.prob.map(|prob| text::probability(prob.into())),
            Some(self.kept.to_string()),
            logprobs.and_then(|logprobs| logprobs.logprob).map(|logprob| format!("{:.4}", logprob.0)),
            logprobs.and_then(|logprobs| logprobs.rank).map(|rank| rank.to_string()),
            self.finish.map(str::to_owned),
            self.mirostat_mu.map(|mu| format!("{mu:.3}")),
            self.accepted
                .as_ref()
                .map(|drafts| Vec::from_iter(drafts.iter().map(|draft| names.shown(&draft.token))).join(", ")),
            self.replay.seed.map(|seed| seed.to_string()),
            (!coins.is_empty()).then(|| Vec::from_iter(coins.iter().map(f64::to_string)).join(",")),
            self.nan_token.as_ref().map(|token| names.shown(token)),
            self.scores.as_ref().map(scores),
            logprobs.map(|logprobs| scores(&logprobs.top_logprobs)),
        ]
    }
}

const HEADINGS: [&str; 15] = [
    "row",
    "status",
    "token",
    "prob",
    "kept",
    "logprob",
    "rank",
    "finish",
    "mu",
    "accepted",
    "seed",
    "xtc uniforms",
    "first nan",
    "scores",
    "",
];

/// A column that no line has a value for is left out, but for the first five.
pub fn print_table(out: &mut dyn Write, lines: &[Line], names: &Names) -> Result<()> {
    let rows: Vec<_> = lines.iter().map(|line| line.cells(names)).collect();
    let shown = Vec::from_iter(
        (0..HEADINGS.len()).filter(|&column| column < 5 || rows.iter().any(|row| row[column].is_some())),
    );
    let filled = |mut row: [Option<String>; HEADINGS.len()]| {
        shown.iter().map(|&column| row[column].take().unwrap_or_else(|| "-".to_owned())).collect()
    };
    let headings = Vec::from_iter(shown.iter().map(|&column| HEADINGS[column]));
    text::table(out, 3, &headings, &Vec::from_iter(rows.into_iter().map(filled)))
}
