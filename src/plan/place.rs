//! Gives the jobs of one slice their rows, their actions and their scratch areas.

use crate::api::sorted_by_number;

use super::Inputs;
use super::jobs::{Jobs, Planned};
use super::results::ResultsLayout;
use super::slices::{Slice, draft_row};
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Job, Scores, Task};

/// A slice's jobs: the target's, then the draft model's.
#[derive(Debug)]
pub struct Placed<'a> {
    pub jobs: Vec<Job>,
    pub actions: Vec<Action>,
    /// The first job of each request that has a chain of drafts.
    pub leads: Vec<Task>,
    /// What the jobs were planned as.
    pub target: Vec<&'a Planned>,
    pub draft_model: Vec<&'a Planned>,
    pub scratch_words: u32,
}

pub struct Placer<'a> {
    pub inputs: &'a Inputs<'a>,
    pub jobs: &'a Jobs<'a>,
    pub results: &'a ResultsLayout,
    /// Whether the kernels that draw the tokens also store them.
    pub writes_tokens: bool,
}

impl<'a> Placer<'a> {
    fn planned(&self, request: u32) -> &'a [Planned] {
        &self.jobs.planned[self.results.records(request as usize)]
    }

    /// What a request takes of the scratch buffer.
    pub fn scratch_bytes(&self, request: u32) -> u64 {
        let has_draft_model = draft_row(&self.inputs.requests[request as usize]).is_some();
        let bytes = |planned: &Planned| {
            let jobs = 1 + u64::from(has_draft_model && planned.job.draft.position < planned.job.draft.count);
            jobs * planned.regions().bytes(self.inputs.logits.layout.vocab)
        };
        self.planned(request).iter().map(bytes).sum()
    }

    /// A dispatch ends with the last job that needs it, so the few that need a rare one should lead.
    /// What many need is left spread over the batch, which evens out the load.
    fn most_demanding_first(&self, requests: &[u32]) -> Vec<u32> {
        let demands = |&index: &u32| {
            let planned = &self.planned(index)[0];
            let ends =
                [planned.route.spreads, planned.route.gathers, planned.route.finishes].map(|rounds| rounds.end());
            [
                planned.route.rounds(),
                ends[0],
                ends[1],
                ends[2],
                planned.has(FLAG_LOGPROBS | FLAG_EDITED | FLAG_OVERRULED | FLAG_BEAM).into(),
            ]
        };
        let mut demanding = Vec::from_iter(requests.iter().map(|index| (demands(index), *index)));
        for kind in 1..5 {
            if 4 * demanding.iter().filter(|(demands, _)| demands[kind] > 0).count() > requests.len() {
                demanding.iter_mut().for_each(|(demands, _)| demands[kind] = 0);
            }
        }
        let as_digits = |demands: [u32; 5]| demands.iter().fold(0, |number, &demand| number << 8 | u64::from(demand));
        sorted_by_number(&demanding, |(demands, _)| !as_digits(demands)).into_iter().map(|(_, index)| index).collect()
    }

    pub fn place(&self, slice: &Slice) -> Placed<'a> {
        let Self { inputs, .. } = self;
        let logits = slice.extent.logits(inputs);
        let first_draft: usize = slice.requests.iter().map(|&index| self.planned(index).len()).sum();
        let mut placed = Placed {
            jobs: Vec::with_capacity(slice.extent.jobs as usize),
            // At `NO_ACTION`.
            actions: vec![Action::default()],
            leads: Vec::new(),
            target: Vec::with_capacity(first_draft),
            draft_model: Vec::new(),
            scratch_words: 0,
        };
        let mut drafts = Vec::new();

        for index in self.most_demanding_first(&slice.requests) {
            let request = &inputs.requests[index as usize];
            if request.draft_count() > 0 && request.tree().is_none() {
                placed.leads.push(Task { job: placed.jobs.len() as u32, part: 0, parts: 1 });
            }
            for (record, planned) in self.results.records(index as usize).zip(self.planned(index)) {
                let actions = &self.jobs.actions[planned.actions.clone()];
                let first_action = if actions.is_empty() { NO_ACTION } else { placed.actions.len() as u32 };
                let mut job = Job { first_action, ..planned.job };
                placed.actions.extend_from_slice(actions);
                if let Some(row) = draft_row(request).filter(|_| job.draft.position < job.draft.count) {
                    let mut model = self.on_draft_model(slice, job, row);
                    if let Some(u) = planned.redraft_u.filter(|_| !inputs.draft_rows_are_probabilities) {
                        job.flags |= FLAG_REDRAFTS;
                        model.first_action = placed.actions.len() as u32;
                        let with_u = |&action: &Action| {
                            if action.kind == ACTION_DRAW { Action { value: u, ..action } } else { action }
                        };
                        placed.actions.extend(actions.iter().map(with_u));
                    }
                    job.draft.model_job = (first_draft + drafts.len()) as u32;
                    placed.draft_model.push(planned);
                    drafts.push(model);
                }
                if let Some((row, _)) = request.guidance() {
                    job.guidance.start = inputs.logits.start_in(logits, row + job.draft.position);
                }
                placed.target.push(planned);
                placed.jobs.push(Job {
                    start: inputs.logits.start_in(logits, job.row),
                    dtype: inputs.logits.layout.dtype as u32,
                    result: record as u32,
                    logprobs_at: self.results.logprobs_at(index as usize, record) as u32,
                    scores: Scores { results_at: self.results.scores_at(index as usize) as u32, ..job.scores },
                    slot: inputs.output.map_or(job.slot, |_| index - slice.extent.requests.0),
                    flags: job.flags | if self.writes_tokens { FLAG_WRITES_TOKEN } else { 0 },
                    ..job
                });
            }
        }
        placed.jobs.extend(drafts);
        for (job, planned) in placed.jobs.iter_mut().zip(placed.target.iter().chain(&placed.draft_model)) {
            job.area = planned.regions().lay_out(inputs.logits.layout.vocab, &mut placed.scratch_words);
        }
        placed
    }

    /// The same position on the draft model's rows, of which `first_row` is the request's first.
    fn on_draft_model(&self, slice: &Slice, job: Job, first_row: u32) -> Job {
        let Self { inputs, .. } = self;
        let (rows, range) = inputs.draft_rows.zip(slice.extent.draft_logits(inputs)).expect("validated");
        let flags = match inputs.draft_rows_are_probabilities {
            true => FLAG_PROBABILITIES,
            false => job.flags & !(FLAG_LOGPROBS | FLAG_RAW_LOGPROBS | FLAG_RAW_SUMMARIES | FLAG_GUIDED),
        };
        let start = rows.start_in(range, first_row + job.draft.position);
        Job { start, dtype: rows.layout.dtype as u32, flags: flags | FLAG_DRAFT_MODEL, ..job }
    }
}
