//! Logprobs and scores.

use super::history::History;
use super::job::{Job, Memory};
use super::softmax::Softmax;
use super::survivors::Survivors;
use crate::api::LogprobsOf;
use crate::{Sample, Status};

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
            .filter(|_| self.request.reported_logits() == LogprobsOf::Raw && sample.status == Status::Ok);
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
        if let Some(count) = self.request.top_logprobs.filter(|_| self.request.reported_logits() != LogprobsOf::Raw) {
            let row = self.edited_row(&mut memory.editor, history, 0);
            let mut survivors = Survivors::new(self.level, row, &mut memory.scratch).expect("the row gave an output");
            let temperature = if self.request.final_logprobs {
                self.filter(&mut survivors, 0)
            } else {
                self.request.logprobs_temperature
            };
            let likeliest = survivors.first();
            sample.logprobs = Some(Softmax::of(&survivors, temperature).logprobs(survivors, likeliest, count));
        }
        self.report_raw(memory, 0, None, &mut sample);
        sample
    }
}
