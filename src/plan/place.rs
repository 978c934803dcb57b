//! Gives the jobs of one slice their rows, their slots, their actions and their scratch areas.

use std::ops::Range;

use super::Inputs;
use super::area::moved;
use super::jobs::{Jobs, Planned};
use super::results::ResultsLayout;
use super::slices::{Extent, draft_row, sort_by_number};
use crate::api::Mask;
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Job, State, Task};
use crate::stages::Upload;

/// A slice's jobs: the target's, then the draft model's.
#[derive(Debug, Default)]
pub struct Placed {
    pub actions: Vec<Action>,
    /// The first job of each request that has a chain of drafts.
    pub leads: Vec<Task>,
    /// What the jobs were planned as, by their places among [`Jobs::planned`]. So are the leads.
    pub target: Vec<u32>,
    pub draft_model: Vec<u32>,
    pub planned_leads: Vec<u32>,
    pub scratch_words: u32,
    /// For each of those that were planned, where `actions` has its first, or `NO_ACTION`.
    first_actions: Vec<u32>,
    /// They wait here until the target's are all uploaded.
    draft_jobs: Vec<Job>,
}

impl Placed {
    fn clear(&mut self, planned: usize) {
        self.target.iter().for_each(|&ix| self.first_actions[ix as usize] = NO_ACTION);
        self.first_actions.resize(self.first_actions.len().max(planned), NO_ACTION);
        self.actions.clear();
        // At `NO_ACTION`.
        self.actions.push(Action::default());
        self.leads.clear();
        self.target.clear();
        self.draft_model.clear();
        self.planned_leads.clear();
        self.draft_jobs.clear();
        self.scratch_words = 0;
    }

    /// Jobs that were planned as one share their actions.
    fn first_action(&mut self, jobs: &Jobs, planned: usize) -> u32 {
        let actions = &jobs.actions[jobs.planned[planned].actions.clone()];
        if self.first_actions[planned] == NO_ACTION && !actions.is_empty() {
            self.first_actions[planned] = self.actions.len() as u32;
            self.actions.extend_from_slice(actions);
        }
        self.first_actions[planned]
    }

    fn give_area(&mut self, job: &mut Job, planned: &Planned) {
        job.area = moved(planned.job.area, self.scratch_words);
        self.scratch_words += planned.area_words;
    }
}

pub struct Placer<'a> {
    pub inputs: &'a Inputs<'a>,
    pub jobs: &'a Jobs,
    pub results: &'a ResultsLayout,
    /// Whether the kernels that draw the tokens also store them.
    pub writes_tokens: bool,
}

impl Placer<'_> {
    /// A request's, among [`Jobs::planned`].
    fn planned(&self, request: u32) -> Range<usize> {
        let start = self.jobs.starts[request as usize] as usize;
        start..start + self.results.records(request as usize).len()
    }

    /// What a request takes of the scratch buffer.
    pub fn scratch_bytes(&self, request: u32) -> u64 {
        let has_draft_model = draft_row(&self.inputs.requests[request as usize]).is_some();
        let bytes = |planned: &Planned| {
            let jobs = 1 + u64::from(has_draft_model && planned.job.draft.position < planned.job.draft.count);
            jobs * (4 * u64::from(planned.area_words) + size_of::<State>() as u64)
        };
        self.jobs.planned[self.planned(request)].iter().map(bytes).sum()
    }

    /// A dispatch ends with the last job that needs it, so the few that need a rare one should lead.
    /// What many need is left spread over the batch, which evens out the load.
    pub fn most_demanding_first(&self, requests: &mut [u32]) {
        if self.jobs.planned.len() == 1 {
            return;
        }
        let demands = |index: u32| {
            let planned = &self.jobs.planned[self.jobs.starts[index as usize] as usize];
            let (route, has_more) =
                (planned.route, planned.has(FLAG_LOGPROBS | FLAG_EDITED | FLAG_OVERRULED | FLAG_BEAM));
            [route.rounds(), route.spreads.end(), route.gathers.end(), route.finishes.end(), has_more.into()]
        };
        let mut demanding = [0; 5];
        for own in requests.iter().map(|&index| demands(index)) {
            demanding.iter_mut().zip(own).for_each(|(count, demand)| *count += usize::from(demand > 0));
        }
        let counts: [bool; 5] = std::array::from_fn(|kind| kind == 0 || 4 * demanding[kind] <= requests.len());
        let digit = |number: u64, (demand, counts): (u32, bool)| number << 8 | u64::from(demand * u32::from(counts));
        sort_by_number(requests, &|index| !demands(index).into_iter().zip(counts).fold(0, digit));
    }

    /// Uploads the requests' jobs.
    pub fn place(&self, requests: &[u32], extent: &Extent, placed: &mut Placed, upload: &mut Upload) {
        placed.clear(self.jobs.planned.len());
        let first_draft: usize = requests.iter().map(|&index| self.planned(index).len()).sum();
        for &index in requests {
            let request = &self.inputs.requests[index as usize];
            if request.draft_count() > 0 && request.tree().is_none() {
                placed.leads.push(Task { job: placed.target.len() as u32, part: 0, parts: 1 });
                placed.planned_leads.push(self.jobs.starts[index as usize]);
            }
            for ix in self.planned(index) {
                let planned = &self.jobs.planned[ix];
                let mut job = planned.job;
                job.first_action = placed.first_action(self.jobs, ix);
                self.make_own(&mut job, index as usize, extent);
                if let Some(row) = draft_row(request).filter(|_| job.draft.position < job.draft.count) {
                    let mut model = self.on_draft_model(extent, job, row);
                    placed.give_area(&mut model, planned);
                    job.draft.model_job = (first_draft + placed.draft_jobs.len()) as u32;
                    placed.draft_model.push(ix as u32);
                    placed.draft_jobs.push(model);
                }
                job.flags |= if self.writes_tokens { FLAG_WRITES_TOKEN } else { 0 };
                placed.give_area(&mut job, planned);
                placed.target.push(ix as u32);
                upload.push(bytemuck::cast_slice(std::slice::from_ref(&job)));
            }
        }
        upload.push(bytemuck::cast_slice(&placed.draft_jobs));
    }

    /// Fills in all in which requests that are alike may differ.
    fn make_own(&self, job: &mut Job, index: usize, extent: &Extent) {
        let Self { inputs, results, .. } = self;
        let (request, position) = (&inputs.requests[index], job.draft.position);
        let record = results.records(index).start + position as usize;
        job.row = request.row + position;
        job.start = inputs.logits.between(extent.rows.0, job.row);
        job.dtype = inputs.logits.layout.dtype as u32;
        job.record = record as u32;
        job.slot = match inputs.output {
            Some(_) => index as u32 - extent.requests.0,
            None => results.first_slot(index) + if request.beams > 0 { position } else { 0 },
        };
        if job.flags & FLAG_RAW_SUMMARIES != 0 || job.flags & FLAG_LOGPROBS != 0 {
            job.logprobs_at = results.logprobs_at(index, record) as u32;
            job.scores.results_at = results.scores_at(index) as u32;
        }
        if let Some((row, _)) = request.guidance() {
            job.guidance.start = inputs.logits.between(extent.rows.0, row + position);
        }
        if let Some((sequence, pool)) = request.sequence.zip(inputs.sequences) {
            (job.history.at, job.history.generation) = (pool.word_of(sequence), sequence.generation);
        }
        if let Some(Mask::Row(row)) = request.mask {
            job.mask = inputs.mask_row(row);
        }
    }

    /// The same position on the draft model's rows, of which `first_row` is the request's first.
    fn on_draft_model(&self, extent: &Extent, job: Job, first_row: u32) -> Job {
        let (rows, (slice_first, _)) = self.inputs.draft_rows.zip(extent.draft_rows).expect("validated");
        let flags = match self.inputs.draft_rows_are_probabilities {
            true => FLAG_PROBABILITIES,
            false => job.flags & !(FLAG_LOGPROBS | FLAG_RAW_LOGPROBS | FLAG_RAW_SUMMARIES | FLAG_GUIDED),
        };
        let start = rows.between(slice_first, first_row + job.draft.position);
        Job { start, dtype: rows.layout.dtype as u32, flags: flags | FLAG_DRAFT_MODEL, ..job }
    }
}
