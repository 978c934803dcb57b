//! Requests that JavaScript sends once, and steps many times.

use serde::Deserialize;

use crate::api::validate::Rules;
use crate::api::{Breakers, Error, Request};
use crate::bridge::Kept;
use crate::bridge::requests::{Requests, made_up_seed};
use crate::plan::Planner;

pub struct Roster {
    pub requests: Vec<Request>,
    pub planner: Planner,
    pub pool: Option<u32>,
    /// These get another seed at each step, as they would in a fresh batch.
    unseeded: Vec<usize>,
}

/// What has happened since its last step.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct News {
    advances: u64,
    /// For requests that had one.
    uniforms: Vec<(usize, f64)>,
    entropy: u64,
    has_upload: bool,
}

impl Roster {
    pub fn new(
        sent: &Requests,
        vocab: u32,
        settings: &str,
        words: &[u32],
        breakers: &Kept<Breakers>,
    ) -> Result<Self, Error> {
        let mut requests = sent.read(vocab, settings, words, breakers)?;
        for (request, lent) in requests.iter_mut().zip(sent.lent(words)) {
            let lists = lent.over(request);
            (request.prompt, request.output) = (lists.prompt.to_vec(), lists.output.to_vec());
        }
        let unseeded =
            (0..requests.len()).filter(|&index| requests[index].seed == Some(made_up_seed(sent.entropy, index)));
        Ok(Self { unseeded: unseeded.collect(), requests, planner: Planner::default(), pool: sent.pool })
    }

    /// Returns whether JavaScript still has the plan's upload.
    pub fn take(&mut self, news: News) -> Result<bool, Error> {
        self.requests.iter_mut().for_each(|request| request.advance(news.advances));
        self.unseeded.iter().for_each(|&index| self.requests[index].seed = Some(made_up_seed(news.entropy, index)));
        for (index, uniform) in news.uniforms {
            Rules(index).uniform(Some(uniform))?;
            self.requests[index].uniform = Some(uniform);
        }
        Ok(news.has_upload)
    }
}
