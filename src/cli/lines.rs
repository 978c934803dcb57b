//! What `sample` prints for each request: a JSON object, or a row of a table.

use std::io::Write;

use anyhow::Result;
use logit_sampler::{Request, Sample};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::input::Input;
use crate::names::{Names, Token, name_of};
use crate::requests::Replay;
use crate::text;

type Object = Map<String, Value>;

/// By way of text, in which an f32 has only the digits that it needs.
fn object_of(value: impl Serialize) -> Object {
    serde_json::to_string(&value).and_then(|text| serde_json::from_str(&text)).expect("it is a struct")
}

/// A token gets its label or its text beside it.
fn named(names: &Names, value: Value) -> Value {
    let with_name = |(key, value): (String, Value)| match value.as_u64().filter(|_| key == "token") {
        Some(id) => object_of(names.token(id as u32)),
        None => Object::from_iter([(key, named(names, value))]),
    };
    match value {
        Value::Array(items) => items.into_iter().map(|item| named(names, item)).collect(),
        Value::Object(entries) => Value::Object(entries.into_iter().flat_map(with_name).collect()),
        other => other,
    }
}

/// The sample's own form, with its logprobs at the top level, and without what the request did not ask for.
fn as_asked(request: &Request, row: u32, sample: &Sample) -> Object {
    let mut line = Object::from_iter([("row".to_owned(), json!(row))]);
    for (key, value) in object_of(sample) {
        let shown = match key.as_str() {
            "token" => Some(value),
            "prob" => Some(sample.token.map_or(Value::Null, |_| value)),
            "logprobs" if request.top_logprobs.is_some() => {
                let top = value.get("top").cloned().unwrap_or(json!([]));
                line.extend(["logprob", "rank"].map(|key| (key.to_owned(), value[key].clone())));
                line.insert("top_logprobs".to_owned(), top);
                None
            }
            "scores" => request.score.as_ref().map(|_| value),
            "accepted" | "path" | "beams" => None,
            _ => Some(value).filter(|value| !value.is_null()),
        };
        line.extend(shown.map(|value| (key, value)));
    }
    line
}

pub struct Line {
    row: u32,
    has_drafts: bool,
    sample: Sample,
    replay: Replay,
    nan_token: Option<Token>,
}

impl Line {
    pub fn new(input: &Input, request: &Request, mut sample: Sample, replay: Replay) -> Self {
        input.obey_stop_strings(request, &mut sample);
        let nan_token = input.nan_token(request, &sample);
        Self { row: request.row, has_drafts: request.draft.is_some(), sample, replay, nan_token }
    }

    pub fn json(&self, request: &Request, names: &Names) -> Value {
        let (sample, mut line) = (&self.sample, as_asked(request, self.row, &self.sample));
        if let Some(draft) = &request.draft {
            let accepted = sample.positions().zip(&sample.accepted);
            let accepted = accepted.map(|(position, own)| as_asked(request, self.row + position, own));
            line.insert("accepted".to_owned(), accepted.collect());
            line.extend((!draft.parents.is_empty()).then(|| ("path".to_owned(), json!(sample.path))));
        }
        line.extend(object_of(&self.replay));
        line.extend(self.nan_token.as_ref().map(|nan| ("nan_token".to_owned(), json!(nan.token))));
        named(names, Value::Object(line))
    }

    /// Under each of `HEADINGS`.
    fn cells(&self, names: &Names) -> [Option<String>; HEADINGS.len()] {
        fn listed(items: impl Iterator<Item = String>, between: &str) -> Option<String> {
            Some(Vec::from_iter(items).join(between)).filter(|list| !list.is_empty())
        }
        let Self { sample, replay, .. } = self;
        let (logprobs, shown) = (sample.logprobs.as_ref(), |token: u32| names.shown(&names.token(token)));
        let scores =
            sample.scores.iter().map(|own| format!("{}: {:.3} (rank {})", shown(own.token), own.logprob, own.rank));
        let top =
            logprobs.iter().flat_map(|own| &own.top).map(|&(token, logprob)| format!("{}: {logprob:.3}", shown(token)));
        let state = sample
            .state
            .filter(|_| sample.mirostat_mu.is_none())
            .map(|state| serde_json::to_string(&state).unwrap_or_default());
        let accepted = sample.accepted.iter().filter_map(|draft| draft.token).map(shown);
        [
            Some(self.row.to_string()),
            Some(name_of(sample.status)),
            sample.token.map(shown),
            sample.token.map(|_| text::probability(sample.prob.into())),
            Some(sample.kept.to_string()),
            logprobs.map(|own| format!("{:.4}", own.logprob)),
            logprobs.map(|own| own.rank.to_string()),
            sample.finish.map(name_of),
            sample.mirostat_mu.map(|mu| format!("{mu:.3}")),
            state,
            self.has_drafts.then(|| listed(accepted, ", ").unwrap_or_default()),
            replay.seed.map(|seed| seed.to_string()),
            listed(replay.xtc_uniforms.iter().map(f64::to_string), ","),
            self.nan_token.as_ref().map(|token| names.shown(token)),
            listed(scores, ", "),
            listed(top, ", "),
        ]
    }
}

const HEADINGS: [&str; 16] = [
    "row",
    "status",
    "token",
    "prob",
    "kept",
    "logprob",
    "rank",
    "finish",
    "mu",
    "state",
    "accepted",
    "seed",
    "xtc uniforms",
    "first nan",
    "scores",
    "",
];

/// Its columns are as wide as their cells, so it holds the rows back. A long one goes out in parts, each with headings.
#[derive(Default)]
pub struct LineTable {
    rows: Vec<[Option<String>; HEADINGS.len()]>,
    bytes: usize,
}

impl LineTable {
    const MOST_BYTES: usize = 16 << 20;

    pub fn push(&mut self, out: &mut dyn Write, line: &Line, names: &Names) -> Result<()> {
        if self.bytes > Self::MOST_BYTES {
            std::mem::take(self).finish(out)?;
        }
        let cells = line.cells(names);
        self.bytes += size_of_val(&cells) + cells.iter().flatten().map(String::len).sum::<usize>();
        self.rows.push(cells);
        Ok(())
    }

    /// A column that no line has a value for is left out, but for the first five.
    pub fn finish(self, out: &mut dyn Write) -> Result<()> {
        let is_shown = |&column: &usize| column < 5 || self.rows.iter().any(|row| row[column].is_some());
        let shown = Vec::from_iter((0..HEADINGS.len()).filter(is_shown));
        let filled = |mut row: [Option<String>; HEADINGS.len()]| {
            shown.iter().map(|&column| row[column].take().unwrap_or_else(|| "-".to_owned())).collect()
        };
        let headings = Vec::from_iter(shown.iter().map(|&column| HEADINGS[column]));
        text::table(out, 3, &headings, &Vec::from_iter(self.rows.into_iter().map(filled)))
    }
}
