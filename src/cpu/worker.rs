//! One thread's memory, and a request from start to end.

use super::batch::Sources;
use super::edits::{Editor, Edits};
use super::filters::{self, Setting};
use super::history::History;
use super::passes::{Buffer, Level, Row, copy_allowed};
use super::report::Softmax;
use super::survivors::{Scratch, Survivors};
use crate::api::Lists;
use crate::api::uniform::Uniforms;
use crate::{Finish, Output, Request, Sample, Status};

#[derive(Debug)]
pub struct Worker {
    pub vocab: u32,
    memory: Memory,
    /// For a request that has no sequence.
    history: History,
}

#[derive(Debug)]
struct Memory {
    editor: Editor,
    scratch: Scratch,
    draft_probabilities: Buffer<f32>,
}

impl Worker {
    /// Ten buffers of a word.
    pub const BYTES_PER_TOKEN: u64 = 40;

    pub fn new(vocab: u32) -> Self {
        let size = vocab as usize;
        let memory =
            Memory { editor: Editor::new(size), scratch: Scratch::new(size), draft_probabilities: Buffer::new(size) };
        Self { vocab, memory, history: History::default() }
    }

    /// Runs one request of a batch that has been validated. `values` are for its output, if there is one.
    pub fn run(&mut self, level: Level, sources: &Sources<'_>, index: usize, values: &mut [f32]) -> Sample {
        let (request, lists) = (&sources.inputs.requests[index], sources.inputs.lists(index));
        let uniforms = sources.inputs.uniforms(index);
        let mut job = Job { level, sources, request, lists, uniforms, mu: request.first_mu(), capacity: usize::MAX };
        let Some((sequence, pool)) = request.sequence.zip(sources.pool) else {
            self.history.load(request, lists);
            return job.run(&mut self.memory, &mut self.history, None, values);
        };

        let state = &mut *pool.state(sequence).expect("validated");
        (job.mu, job.capacity) = (job.mu.map(|first| state.mu.unwrap_or(first)), pool.capacity());
        let (length, drafts_seen) = (state.history.tokens().len(), request.drafting.filter(|_| request.is_drafter()));
        state.history.end_at(length.saturating_add(drafts_seen.unwrap_or(0) as usize));
        let mut sample = job.run(&mut self.memory, &mut state.history, state.finish, values);
        if sources.inputs.draws() {
            // Only a sequence remembers a failure.
            match sample.status {
                Status::Nan => sample.finish = Some(Finish::Nan),
                Status::Empty => sample.finish = Some(Finish::Empty),
                _ => {}
            }
            state.record(&sample);
        }
        // A draft stands past the sequence's end, where only the next drafts see it.
        match drafts_seen {
            None if sources.inputs.draws() => state.finish = sample.finish,
            _ => state.history.end_at(length),
        }
        sample
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    level: Level,
    sources: &'a Sources<'a>,
    request: &'a Request,
    lists: Lists<'a>,
    uniforms: Uniforms<'a>,
    mu: Option<f32>,
    /// Of its history.
    capacity: usize,
}

/// A draft token, and what the draft model made of it.
#[derive(Clone, Copy)]
struct Proposal {
    given: u32,
    /// The same, unless it had to be drawn again.
    token: u32,
    /// Otherwise the token had a probability of 1.
    has_probabilities: bool,
}

impl Job<'_> {
    fn run(self, memory: &mut Memory, history: &mut History, finish: Option<Finish>, values: &mut [f32]) -> Sample {
        if let Some(output) = self.sources.inputs.output_kind() {
            let (status, kept) = self.write_output(memory, history, output, values);
            if !self.sources.inputs.draws() {
                return self.report_without_drawing(
                    memory,
                    history,
                    Sample { kept, ..Sample::without_token(status, None) },
                );
            }
        }
        match finish.or_else(|| self.finish(history)) {
            Some(finish) => self.only_score(memory, history, Sample::without_token(Status::Finished, Some(finish))),
            None if self.request.only_scores() => {
                self.only_score(memory, history, Sample::without_token(Status::Ok, None))
            }
            None => self.verify_and_draw(memory, history),
        }
    }

    fn finish(self, history: &History) -> Option<Finish> {
        history.finish(self.request).or((history.tokens().len() >= self.capacity).then_some(Finish::Full))
    }

    fn raw_row(&self, position: u32) -> Row<'_> {
        self.sources.logits.row(self.request.row + position)
    }

    fn edit<'m>(self, editor: &'m mut Editor, raw: Row<'m>, history: &mut History, position: u32) -> Row<'m> {
        let mask = self.sources.mask(self.request, self.lists, position);
        editor.edit(self.level, raw, Edits { request: self.request, mask, logit_bias: self.lists.logit_bias }, history)
    }

    /// Returns the temperature to draw at.
    fn filter(self, survivors: &mut Survivors<'_>, position: u32) -> f32 {
        let (vocab, xtc_applies) = (self.sources.inputs.logits.layout.vocab, self.uniforms.xtc_applies(position));
        filters::run(survivors, self.request, Setting { vocab, xtc_applies, mu: self.mu })
    }

    fn only_score(self, memory: &mut Memory, history: &mut History, mut sample: Sample) -> Sample {
        if self.request.score.is_some() {
            let row = self.edit(&mut memory.editor, self.raw_row(0), history, 0);
            match Survivors::new(self.level, row, &mut memory.scratch) {
                Ok(_) => self.report_raw(memory, 0, None, &mut sample),
                Err(failure) if sample.status == Status::Ok => sample.status = failure,
                Err(_) => {}
            }
        }
        sample
    }

    fn verify_and_draw(self, memory: &mut Memory, history: &mut History) -> Sample {
        let mut accepted = Vec::new();
        loop {
            let position = accepted.len() as u32;
            let proposal = self.propose(memory, history, position);
            let (mut sample, passed) = match self.draw(memory, history, position, proposal) {
                Ok(drawn) => drawn,
                Err(failure) => return Sample { accepted, ..Sample::without_token(failure, None) },
            };
            history.extend(sample.token.as_slice());
            sample.finish = self.finish(history);
            if !passed || sample.finish.is_some() {
                return Sample { accepted, ..sample };
            }
            accepted.reserve_exact((self.request.draft_count() - position) as usize);
            accepted.push(sample);
        }
    }

    /// `None` after the last draft, and where the draft model's row has failed.
    fn propose(self, memory: &mut Memory, history: &mut History, position: u32) -> Option<Proposal> {
        let draft = self.request.draft.as_ref().filter(|draft| position < draft.tokens.count())?;
        let given = draft.tokens.get(position, self.sources.draft_tokens);
        let Some((first, rows)) = draft.row.zip(self.sources.draft_rows) else {
            return Some(Proposal { given, token: given, has_probabilities: false });
        };
        let (row, mut token) = (rows.row(first + position), given);
        if self.sources.inputs.draft_rows_are_probabilities {
            copy_allowed(self.level, row, None, &mut memory.draft_probabilities);
        } else {
            let row = self.edit(&mut memory.editor, row, history, position);
            let mut survivors = Survivors::new(self.level, row, &mut memory.scratch).ok()?;
            let temperature = self.filter(&mut survivors, position);
            survivors.write_probabilities(temperature, &mut memory.draft_probabilities[..row.len()]);
            token = self.uniforms.redraft(position).map_or(given, |u| survivors.draw(temperature, u));
        }
        Some(Proposal { given, token, has_probabilities: true })
    }

    /// Also returns whether the token is the draft that was given, so that the next row is of use.
    fn draw(
        self,
        memory: &mut Memory,
        history: &mut History,
        position: u32,
        proposal: Option<Proposal>,
    ) -> Result<(Sample, bool), Status> {
        let row = self.edit(&mut memory.editor, self.raw_row(position), history, position);
        let mut survivors = Survivors::new(self.level, row, &mut memory.scratch)?;
        let temperature = self.filter(&mut survivors, position);
        let (token, passed) = match proposal {
            Some(proposal) => self.verify(&mut survivors, temperature, position, proposal, &memory.draft_probabilities),
            None => (survivors.draw(temperature, self.uniforms.draw()), false),
        };

        let (prob, kept) = (survivors.probability(temperature, token), survivors.count());
        let mut sample = Sample { token: Some(token), prob, kept, ..Sample::without_token(Status::Ok, None) };
        if let Some((tau, mu)) = self.request.mirostat_tau.zip(self.mu) {
            let error = -libm::log2(prob.into()) - f64::from(tau);
            sample.mirostat_mu =
                Some((f64::from(mu) - f64::from(self.request.mirostat_eta) * error).clamp(-1e18, 1e18) as f32);
        }
        if let Some(count) = self.request.top_logprobs.filter(|_| self.request.final_logprobs) {
            sample.logprobs = Some(Softmax::of(&survivors, temperature).logprobs(survivors, token, count));
        }
        self.report_raw(memory, position, Some(token), &mut sample);
        Ok((sample, passed))
    }

    fn verify(
        self,
        survivors: &mut Survivors<'_>,
        temperature: f32,
        position: u32,
        Proposal { given, token, has_probabilities }: Proposal,
        draft_probabilities: &[f32],
    ) -> (u32, bool) {
        let drafted = |id: u32| {
            if has_probabilities { draft_probabilities[id as usize].max(0.0) } else { f32::from(id == token) }
        };
        let target = survivors.probability(temperature, token);
        if target > 0.0 && self.uniforms.accept(position) * f64::from(drafted(token)) < f64::from(target) {
            return (token, token == given);
        }
        let u = self.uniforms.draw();
        let from_residual = survivors.draw_by(temperature, u, |id, target| (target - drafted(id)).max(0.0));
        (from_residual.unwrap_or_else(|| survivors.draw(temperature, u)), false)
    }

    /// Adds the scores, and any logprobs under the raw logits. Without a token, the likeliest stands in.
    fn report_raw(self, memory: &mut Memory, position: u32, token: Option<u32>, sample: &mut Sample) {
        let count = self.request.top_logprobs.filter(|_| !self.request.final_logprobs && sample.status == Status::Ok);
        if count.is_none() && self.request.score.is_none() {
            return;
        }
        let raw = self.raw_row(position);
        let whole = match Survivors::whole(self.level, raw, &mut memory.scratch) {
            Ok(whole) => whole,
            Err(_) => Survivors::whole(self.level, memory.editor.without_nans(self.level, raw), &mut memory.scratch)
                .expect("no NaN is left"),
        };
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

    fn report_without_drawing(self, memory: &mut Memory, history: &mut History, mut sample: Sample) -> Sample {
        if sample.status != Status::Ok {
            return sample;
        }
        if let Some(count) = self.request.top_logprobs.filter(|_| self.request.final_logprobs) {
            let row = self.edit(&mut memory.editor, self.raw_row(0), history, 0);
            let mut survivors = Survivors::new(self.level, row, &mut memory.scratch).expect("the row gave an output");
            let (temperature, likeliest) = (self.filter(&mut survivors, 0), survivors.first());
            sample.logprobs = Some(Softmax::of(&survivors, temperature).logprobs(survivors, likeliest, count));
        }
        self.report_raw(memory, 0, None, &mut sample);
        sample
    }

    /// Returns the status, and how many tokens the output keeps.
    fn write_output(
        self,
        memory: &mut Memory,
        history: &mut History,
        output: Output,
        values: &mut [f32],
    ) -> (Status, u32) {
        let (row, temperature) = (self.edit(&mut memory.editor, self.raw_row(0), history, 0), self.request.temperature);
        match output {
            Output::ScaledLogits => {
                let divisor = if temperature == 0.0 { 1.0 } else { temperature };
                let scaled =
                    |logit: f32| if logit.is_finite() { (logit / divisor).clamp(f32::MIN, f32::MAX) } else { logit };
                values.iter_mut().enumerate().for_each(|(id, value)| *value = scaled(row.get(id)));
            }
            Output::Softmax | Output::Probabilities => values.fill(0.0),
            Output::MaskedLogits => values.fill(f32::NEG_INFINITY),
            Output::SortedTopK(k) => {
                values[..k as usize].fill(f32::NEG_INFINITY);
                values[k as usize..].fill(f32::from_bits(self.sources.inputs.fallback_token));
            }
        }
        let mut survivors = match Survivors::new(self.level, row, &mut memory.scratch) {
            Ok(survivors) => survivors,
            Err(failure) => return (failure, 0),
        };
        match output {
            Output::ScaledLogits => survivors.keep_first(),
            Output::Softmax if temperature == 0.0 => {
                survivors.keep_first();
                survivors.write_probabilities(1.0, values);
            }
            Output::Softmax => survivors.write_probabilities(temperature, values),
            Output::Probabilities => {
                let temperature = self.filter(&mut survivors, 0);
                survivors.write_probabilities(temperature, values);
            }
            Output::MaskedLogits => {
                self.filter(&mut survivors, 0);
                survivors.write_logits(values);
            }
            Output::SortedTopK(k) => {
                let mut kept = 0;
                for (id, logit) in survivors.into_sorted(k) {
                    (values[kept], values[k as usize + kept]) = (logit, f32::from_bits(id));
                    kept += 1;
                }
                return (Status::Ok, kept as u32);
            }
        }
        (Status::Ok, survivors.count())
    }
}
