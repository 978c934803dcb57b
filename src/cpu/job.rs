//! A request from start to end: its drafts, if it has any, and then its draw.

use super::batch::Sources;
use super::beams::Candidate;
use super::edits::{Editor, Edits};
use super::filters::{self, Setting};
use super::history::History;
use super::passes::{Buffer, Level, Row, copy_allowed};
use super::softmax::Softmax;
use super::survivors::{Scratch, Survivors};
use crate::api::uniform::Uniforms;
use crate::api::{Lists, LogprobsOf, MaskPart, PROBABILITIES};
use crate::{Finish, Request, Sample, SamplerState, Status};

#[derive(Debug)]
pub struct Memory {
    pub editor: Editor,
    pub scratch: Scratch,
    pub draft_probabilities: Buffer<f32>,
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub level: Level,
    pub sources: &'a Sources<'a>,
    pub request: &'a Request,
    pub lists: Lists<'a>,
    pub uniforms: Uniforms<'a>,
    pub state: SamplerState,
    /// Of its history.
    pub capacity: usize,
}

/// A draft token, and what the draft model made of it.
#[derive(Clone, Copy)]
struct Proposal {
    given: u32,
    /// The same, unless it had to be drawn again.
    token: u32,
    /// Otherwise the token had a probability of 1.
    has_probabilities: bool,
    /// Those hold something that is no probability.
    is_broken: bool,
}

impl<'a> Job<'a> {
    pub fn run(self, memory: &mut Memory, history: &mut History, finish: Option<Finish>, values: &mut [f32]) -> Sample {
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

    pub fn raw_row(&self, position: u32) -> Row<'a> {
        self.sources.logits.row(self.request.row + position)
    }

    /// The target's row at the position after that many drafts.
    pub fn edited_row<'m>(&'m self, editor: &'m mut Editor, history: &mut History, position: u32) -> Row<'m> {
        let guidance = self.request.guidance().map(|(row, scale)| (self.sources.logits.row(row + position), scale));
        editor.edit(self.level, self.raw_row(position), Edits { guidance, ..self.edits(position) }, history)
    }

    /// Those that the draft model's rows get too.
    pub fn edits(&self, position: u32) -> Edits<'_> {
        let parts = self.request.masks_at(position).chain(self.lists.lent_mask.map(MaskPart::Words));
        let mut words = parts.map(|part| self.sources.mask_words(part)).fuse();
        let masks = std::array::from_fn(|_| words.next());
        Edits { request: self.request, guidance: None, masks, logit_bias: self.lists.logit_bias, origin: 0.0 }
    }

    /// Returns the temperature to draw at.
    pub fn filter(self, survivors: &mut Survivors<'_>, position: u32) -> f32 {
        let (vocab, xtc_applies) =
            (self.sources.inputs.logits.layout.vocab, self.uniforms.at(position).xtc_applies(position));
        filters::run(survivors, self.request, Setting { vocab, xtc_applies, state: self.state })
    }

    fn only_score(self, memory: &mut Memory, history: &mut History, mut sample: Sample) -> Sample {
        if self.request.score.is_some() {
            let row = self.edited_row(&mut memory.editor, history, 0);
            match Survivors::new(self.level, row, &mut memory.scratch) {
                Ok(_) => self.report_raw(memory, 0, None, &mut sample),
                Err(failure) if sample.status == Status::Ok => sample.status = failure,
                Err(_) => {}
            }
        }
        sample
    }

    fn verify_and_draw(self, memory: &mut Memory, history: &mut History) -> Sample {
        let (mut accepted, mut path, mut position) = (Vec::new(), Vec::new(), 0);
        loop {
            let proposal = self.propose(memory, history, position);
            let (mut sample, passed) = match self.draw(memory, history, position, proposal) {
                Ok(drawn) => drawn,
                Err(failure) => return Sample { accepted, path, ..Sample::without_token(failure, None) },
            };
            history.extend(sample.token.as_slice());
            sample.finish = self.finish(history);
            let child = self.child_holding(position, sample.token);
            let Some(draft) = child.or(passed.then_some(position)).filter(|_| sample.finish.is_none()) else {
                return Sample { accepted, path, ..sample };
            };
            accepted.reserve_exact((self.request.draft_count() - position) as usize);
            accepted.push(sample);
            path.extend(child);
            position = draft + 1;
        }
    }

    /// In a tree, the first draft after this position that is this token.
    fn child_holding(self, position: u32, token: Option<u32>) -> Option<u32> {
        let tree = self.request.tree()?;
        let holds = |node: u32| Some(tree.tokens.get(node, self.sources.draft_tokens)) == token;
        (position..tree.tokens.count()).find(|&node| tree.position_before(node) == position && holds(node))
    }

    /// `None` in a tree, after the last draft, and where the draft model's row has failed.
    fn propose(self, memory: &mut Memory, history: &mut History, position: u32) -> Option<Proposal> {
        let draft =
            self.request.draft.as_ref().filter(|draft| draft.parents.is_empty() && position < draft.tokens.count())?;
        let given = draft.tokens.get(position, self.sources.draft_tokens);
        let Some((first, rows)) = draft.row.zip(self.sources.draft_rows) else {
            return Some(Proposal { given, token: given, has_probabilities: false, is_broken: false });
        };
        let (row, mut token, mut is_broken) = (rows.row(first + position), given, false);
        if self.sources.inputs.draft_rows_are_probabilities {
            copy_allowed(self.level, row, None, &mut memory.draft_probabilities);
            let probabilities = memory.draft_probabilities[..row.len()].iter();
            is_broken = !probabilities.fold(true, |all, p| all & PROBABILITIES.contains(p));
        } else {
            let row = memory.editor.edit(self.level, row, self.edits(position), history);
            let mut survivors = Survivors::new(self.level, row, &mut memory.scratch).ok()?;
            let temperature = self.filter(&mut survivors, position);
            survivors.write_probabilities(temperature, &mut memory.draft_probabilities[..row.len()]);
            token = self.uniforms.redraft(position).map_or(given, |u| survivors.draw(temperature, u));
        }
        Some(Proposal { given, token, has_probabilities: true, is_broken })
    }

    /// Also returns whether the token is the draft that was given, so that the next row is of use.
    fn draw(
        self,
        memory: &mut Memory,
        history: &mut History,
        position: u32,
        proposal: Option<Proposal>,
    ) -> Result<(Sample, bool), Status> {
        let row = self.edited_row(&mut memory.editor, history, position);
        let mut survivors = Survivors::new(self.level, row, &mut memory.scratch)?;
        let temperature = self.filter(&mut survivors, position);
        let (token, passed) = match proposal {
            Some(Proposal { is_broken: true, .. }) => return Err(Status::Nan),
            Some(proposal) => self.verify(&mut survivors, temperature, position, proposal, &memory.draft_probabilities),
            None => (survivors.draw(temperature, self.uniforms.at(position).draw()), false),
        };

        let (prob, kept) = (survivors.probability(temperature, token), survivors.count());
        let mut sample = Sample { token: Some(token), prob, kept, ..Sample::without_token(Status::Ok, None) };
        if self.request.carries_state() {
            let logit = survivors.logit(survivors.place_of(token).expect("it is kept"));
            sample.set_state(self.state_after(Softmax::of(&survivors, temperature).surprise(logit)));
        }
        sample.logprobs = match (self.request.top_logprobs, self.request.reported_logits()) {
            (Some(count), LogprobsOf::Final) => {
                Some(Softmax::of(&survivors, temperature).logprobs(survivors, token, count))
            }
            (Some(count), LogprobsOf::Edited) => {
                let whole = Survivors::whole(self.level, row, &mut memory.scratch)?;
                Some(Softmax::of(&whole, self.request.logprobs_temperature).logprobs(whole, token, count))
            }
            _ => None,
        };
        self.report_raw(memory, position, Some(token), &mut sample);
        Ok((sample, passed))
    }

    /// `surprise` is the drawn token's, in bits and before adaptive-p.
    fn state_after(self, surprise: f64) -> SamplerState {
        let Request { mirostat_tau, mirostat_eta, adaptive_decay: decay, .. } = *self.request;
        if let Some((tau, mu)) = mirostat_tau.zip(self.state.mu()) {
            let mu = f64::from(mu) - f64::from(mirostat_eta) * (surprise - f64::from(tau));
            return SamplerState::of_mirostat(mu.clamp(-1e18, 1e18) as f32);
        }
        let (sum, weight) = self.state.sum_and_weight().expect("it is adaptive-p");
        SamplerState::of_adaptive_p(libm::exp2(-surprise) as f32 + decay * sum, 1.0 + decay * weight)
    }

    fn verify(
        self,
        survivors: &mut Survivors<'_>,
        temperature: f32,
        position: u32,
        Proposal { given, token, has_probabilities, .. }: Proposal,
        draft_probabilities: &[f32],
    ) -> (u32, bool) {
        let drafted = |id: u32| {
            if has_probabilities { draft_probabilities[id as usize] } else { f32::from(id == token) }
        };
        let target = survivors.probability(temperature, token);
        if target > 0.0 && self.uniforms.accept(position) * f64::from(drafted(token)) < f64::from(target) {
            return (token, token == given);
        }
        let u = self.uniforms.draw();
        let from_residual = survivors.draw_by(temperature, u, |id, target| (target - drafted(id)).max(0.0));
        (from_residual.unwrap_or_else(|| survivors.draw(temperature, u)), false)
    }
}
