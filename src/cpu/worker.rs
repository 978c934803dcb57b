//! One thread's memory, and the history that each request runs on.

use super::batch::Sources;
use super::edits::Editor;
use super::history::History;
use super::job::{Job, Memory};
use super::passes::{Buffer, Level};
use super::survivors::Scratch;
use crate::{Finish, Sample, Status};

#[derive(Debug)]
pub struct Worker {
    pub vocab: u32,
    memory: Memory,
    /// For a request that has no sequence.
    history: History,
}

impl Worker {
    /// Eleven buffers of a word.
    pub const BYTES_PER_TOKEN: u64 = 44;

    pub fn new(vocab: u32) -> Self {
        let size = vocab as usize;
        let memory = Memory {
            editor: Editor::new(size),
            scratch: Scratch::new(size),
            draft_probabilities: Buffer::new(size),
            candidates: Vec::new(),
        };
        Self { vocab, memory, history: History::default() }
    }

    pub fn reserve_history(&mut self, tokens: usize) {
        self.history.reserve(tokens);
    }

    /// Runs one request of a batch that has been validated. `values` are for its output, if there is one.
    pub fn run(&mut self, level: Level, sources: &Sources<'_>, index: usize, values: &mut [f32]) -> Sample {
        let (request, lists) = (&sources.inputs.requests[index], sources.inputs.lists(index));
        let uniforms = sources.inputs.uniforms(index);
        let mut job =
            Job { level, sources, request, lists, uniforms, state: request.first_state(), capacity: usize::MAX };
        if let Some((search, pool)) = request.search.zip(sources.pool) {
            return job.advance(&mut self.memory, pool, search);
        }
        let Some((sequence, pool)) = request.sequence.zip(sources.pool) else {
            self.history.load(request, lists);
            return job.run(&mut self.memory, &mut self.history, None, values);
        };

        let state = &mut *pool.state(sequence).expect("validated");
        (job.state, job.capacity) = (job.state.updated_by(state.carried), pool.capacity());
        let extends = sources.inputs.draws() && !request.is_drafter();
        if extends {
            state.prepare_to_draw(request);
        }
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
        if extends {
            state.close_draw(sample.finish);
        } else {
            // The sequence has not grown. Drafts stand past its end, where only the next drafts see them.
            state.history.end_at(length);
        }
        sample
    }
}
