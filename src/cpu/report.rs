//! Logprobs and scores.

use super::history::History;
use super::job::{Job, Memory};
use super::passes::{Heat, mass};
use super::survivors::Survivors;
use crate::api::LogprobsOf;
use crate::{Logprobs, Sample, Score, Status};

/// Turns logits into logprobs.
#[derive(Clone, Copy)]
pub struct Softmax {
    heat: Heat,
    log_mass: f64,
}

impl Softmax {
    pub fn of(survivors: &Survivors<'_>, temperature: f32) -> Self {
        let heat = survivors.heat(temperature);
        Self { heat, log_mass: libm::log(mass(survivors.scanned(), heat)) }
    }

    /// In bits, and as precise for an unlikely token as for any.
    pub fn surprise(self, logit: f32) -> f64 {
        (self.log_mass - self.heat.log_weight(logit)) * std::f64::consts::LOG2_E
    }

    /// Only a token that cannot be drawn has -inf.
    pub fn logprob(self, logit: f32) -> f32 {
        let is_outranked = self.heat.top == f32::INFINITY && logit < self.heat.top;
        if logit == f32::NEG_INFINITY || is_outranked {
            return f32::NEG_INFINITY;
        }
        ((self.heat.log_weight(logit) - self.log_mass) as f32).max(f32::MIN)
    }

    /// The logit whose logprob at a temperature of 1 is zero, or zero if there is none.
    pub fn origin(self) -> f32 {
        Some((f64::from(self.heat.top) + self.log_mass) as f32).filter(|origin| origin.is_finite()).unwrap_or(0.0)
    }

    /// `token` may be outside the vocabulary.
    pub fn score(self, among: &Survivors<'_>, token: u32) -> Score {
        match among.place_of(token) {
            Some(place) => Score { token, logprob: self.logprob(among.logit(place)), rank: among.rank(place) },
            None => Score { token, logprob: f32::NEG_INFINITY, rank: among.places() as u32 + 1 },
        }
    }

    pub fn logprobs(self, mut among: Survivors<'_>, token: u32, count: u32) -> Logprobs {
        let Score { logprob, rank, .. } = self.score(&among, token);
        let mut top = Vec::new();
        if count > 0 {
            among.yield_to_infinity();
            among.keep_best(count, false);
            top = among.sorted().map(|(id, logit)| (id, self.logprob(logit))).collect();
        }
        Logprobs { logprob, rank, top }
    }
}

impl<'a> Job<'a> {
    /// The whole raw row, in which a NaN counts as -inf.
    pub fn raw_survivors<'m>(self, memory: &'m mut Memory, position: u32) -> Survivors<'m>
    where
        'a: 'm,
    {
        let raw = self.raw_row(position);
        Survivors::whole_or(self.level, raw, &mut memory.scratch, || memory.editor.without_nans(self.level, raw))
    }

    /// Adds the scores, and any logprobs under the raw logits. Without a token, the likeliest stands in.
    pub fn report_raw(self, memory: &mut Memory, position: u32, token: Option<u32>, sample: &mut Sample) {
        let count = self
            .request
            .top_logprobs
            .filter(|_| self.request.logprobs_of() == LogprobsOf::Raw && sample.status == Status::Ok);
        if count.is_none() && self.request.score.is_none() {
            return;
        }
        let whole = self.raw_survivors(memory, position);
        let softmax = Softmax::of(&whole, 1.0);
        if let Some(scored) = &self.request.score {
            let score = |nth: u32| softmax.score(&whole, scored.0.get(nth, self.sources.scored_tokens));
            sample.scores = (0..scored.0.count()).map(score).collect();
        }
        if let Some(count) = count {
            let token = token.unwrap_or_else(|| whole.first());
            sample.logprobs = Some(softmax.logprobs(whole, token, count));
        }
    }

    pub fn report_without_drawing(self, memory: &mut Memory, history: &mut History, mut sample: Sample) -> Sample {
        if sample.status != Status::Ok {
            return sample;
        }
        if let Some(count) = self.request.top_logprobs.filter(|_| self.request.logprobs_of() != LogprobsOf::Raw) {
            let row = self.edited_row(&mut memory.editor, history, 0);
            let mut survivors = Survivors::new(self.level, row, &mut memory.scratch).expect("the row gave an output");
            let temperature = if self.request.final_logprobs { self.filter(&mut survivors, 0) } else { 1.0 };
            let likeliest = survivors.first();
            sample.logprobs = Some(Softmax::of(&survivors, temperature).logprobs(survivors, likeliest, count));
        }
        self.report_raw(memory, 0, None, &mut sample);
        sample
    }
}
