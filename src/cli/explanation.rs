//! What each edit and stage did to a row. The sampler gives the distribution after each, and the host
//! only adds up and ranks what it gave.

use std::io::Write;

use anyhow::Result;
use logit_sampler::{Finish, Output, Request, Status, inspect};
use serde::Serialize;

use crate::input::Input;
use crate::names::{Names, Token, id_alone, name_of};
use crate::requests::Replay;
use crate::session::Session;
use crate::text;

#[derive(Serialize)]
pub struct Stage {
    pub stage: &'static str,
    status: Status,
    pub kept: u32,
    /// The kept tokens' probability just before this stage, and under the raw logits.
    pub mass: Option<f64>,
    pub raw_mass: Option<f64>,
    /// In nats.
    pub entropy: Option<f64>,
    leading: Vec<Leader>,
}

#[derive(Serialize)]
struct Leader {
    #[serde(flatten)]
    token: Token,
    prob: f32,
}

/// What became of one token.
#[derive(Serialize)]
pub struct Fate {
    #[serde(flatten)]
    pub token: Token,
    pub before: Option<f32>,
    pub after: f32,
    pub removed_by: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Explanation {
    row: u32,
    status: Status,
    #[serde(flatten)]
    pub drawn: Token,
    #[serde(skip_serializing_if = "Option::is_none")]
    finish: Option<Finish>,
    #[serde(flatten)]
    replay: Replay,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "id_alone")]
    nan_token: Option<Token>,
    pub stages: Vec<Stage>,
    pub tokens: Vec<Fate>,
}

/// The likeliest tokens that have any probability.
fn leading(probabilities: &[f32], count: u32) -> Vec<u32> {
    let mut ids = Vec::from_iter((0..probabilities.len() as u32).filter(|&id| probabilities[id as usize] > 0.0));
    ids.sort_by(|&a, &b| probabilities[b as usize].total_cmp(&probabilities[a as usize]));
    ids.truncate(count as usize);
    ids
}

impl Explanation {
    pub fn new(
        session: &mut Session,
        input: &Input,
        (request, replay): (Request, Replay),
        top: u32,
    ) -> Result<(Self, Status)> {
        let (names, vocab) = (&input.names, input.vocab());
        let mut removed_by = vec![None; vocab as usize];
        // A row that fails has no distribution, though a mask may yet mend it.
        let (mut raw, mut latest): (Option<Vec<f32>>, Option<Vec<f32>>) = (None, None);
        let mut stages = Vec::new();
        for (stage, so_far) in inspect::prefixes(&request, vocab) {
            let (probabilities, sample) = session.output_and_sample(Output::Probabilities, &so_far)?;
            // A kept token's probability may have rounded to zero.
            let is_kept = Vec::from_iter(
                session.output(Output::MaskedLogits, &so_far)?.iter().map(|&logit| logit > f32::NEG_INFINITY),
            );
            if sample.status != Status::Nan {
                // A forced token comes back, whatever had removed it.
                for (by, &is_kept) in removed_by.iter_mut().zip(&is_kept) {
                    *by = (!is_kept).then(|| by.unwrap_or(stage));
                }
            }
            let distribution = (sample.status == Status::Ok).then_some(probabilities);
            if stages.is_empty() {
                (raw, latest) = (distribution.clone(), distribution.clone());
            }
            let mass = |under: &Vec<f32>| {
                under.iter().zip(&is_kept).map(|(&p, &is_kept)| f64::from(p) * f64::from(is_kept)).sum()
            };
            let surprise = |&p: &f32| if p > 0.0 { -f64::from(p) * f64::from(p).ln() } else { 0.0 };
            let leaders = |own: &Vec<f32>| {
                leading(own, top)
                    .into_iter()
                    .map(|id| Leader { token: names.token(id), prob: own[id as usize] })
                    .collect()
            };
            stages.push(Stage {
                stage,
                status: sample.status,
                kept: sample.kept,
                mass: latest.as_ref().map(mass),
                raw_mass: raw.as_ref().map(mass),
                entropy: distribution.as_ref().map(|own| own.iter().map(surprise).sum::<f64>().abs()),
                leading: distribution.as_ref().map_or_else(Vec::new, leaders),
            });
            latest = distribution;
        }

        let sample = session.sample(std::slice::from_ref(&request))?.remove(0);
        let mut shown = Vec::new();
        for id in [&raw, &latest].into_iter().flatten().flat_map(|own| leading(own, top)).chain(sample.token) {
            shown.extend((!shown.contains(&id)).then_some(id));
        }
        let fate = |id: u32| Fate {
            token: names.token(id),
            before: raw.as_ref().map(|raw| raw[id as usize]),
            after: latest.as_ref().map_or(0.0, |latest| latest[id as usize]),
            removed_by: removed_by[id as usize],
        };
        let explanation = Self {
            row: request.row,
            status: sample.status,
            drawn: sample.token.map_or_else(Token::default, |token| names.token(token)),
            finish: sample.finish,
            replay,
            nan_token: input.nan_token(&request, &sample),
            stages,
            tokens: shown.into_iter().map(fate).collect(),
        };
        Ok((explanation, sample.status))
    }

    pub fn title(&self, names: &Names) -> String {
        let drawn = self.drawn.token.map(|_| format!("drew {}", names.shown(&self.drawn)));
        let finish = self.finish.map(|finish| format!("ended by {}", name_of(finish)));
        let seed = self.replay.seed.map(|seed| format!("seed {seed}"));
        let coin = self.replay.xtc_uniforms.first().map(|uniform| format!("xtc uniform {uniform}"));
        let nan = self.nan_token.as_ref().map(|token| format!("first at token {}", names.shown(token)));
        let parts = [Some(format!("row {}: {}", self.row, name_of(self.status))), drawn, finish, nan, seed, coin];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    pub fn print(&self, out: &mut dyn Write, names: &Names) -> Result<()> {
        let figure = |value: Option<f64>| value.map_or("-".to_owned(), text::probability);
        let stage = |stage: &Stage| {
            let leader = stage
                .leading
                .first()
                .map(|first| format!("{} at {}", names.shown(&first.token), text::probability(first.prob.into())));
            let entropy = stage.entropy.map_or("-".to_owned(), |entropy| format!("{entropy:.3}"));
            let (name, leader) = (stage.stage.to_owned(), leader.unwrap_or(name_of(stage.status)));
            vec![name, stage.kept.to_string(), figure(stage.mass), figure(stage.raw_mass), entropy, leader]
        };
        writeln!(out, "{}\n", self.title(names))?;
        let headings = ["after", "tokens", "mass", "raw mass", "entropy", ""];
        text::table(out, 1, &headings, &Vec::from_iter(self.stages.iter().map(stage)))?;

        let fate = |fate: &Fate| {
            let drawn = if fate.token.token == self.drawn.token { " drawn" } else { "" };
            let verdict = fate
                .removed_by
                .map_or_else(|| text::bar(fate.after.into()) + drawn, |stage| format!("removed by {stage}"));
            let after = fate.removed_by.is_none().then_some(fate.after.into());
            vec![names.shown(&fate.token), figure(fate.before.map(f64::from)), figure(after), verdict]
        };
        writeln!(out)?;
        text::table(out, 1, &["token", "before", "after", ""], &Vec::from_iter(self.tokens.iter().map(fate)))?;
        Ok(writeln!(out)?)
    }
}
