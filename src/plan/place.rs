//! Gives the jobs of one slice their rows, their steps and their scratch areas.

use super::Inputs;
use super::jobs::{Jobs, Planned};
use super::pass::Demands;
use super::results::ResultsLayout;
use super::slices::{Slice, draft_row};
use crate::kernels::constants::*;
use crate::kernels::records::{Job, Scores, Step};

/// A slice's jobs: the target's, then the draft model's.
#[derive(Debug)]
pub struct Placed {
    pub jobs: Vec<Job>,
    pub steps: Vec<Step>,
    /// The first job of each request that has drafts.
    pub leads: Vec<u32>,
    pub target: Demands,
    pub draft_model: Demands,
}

pub struct Placer<'a> {
    pub inputs: &'a Inputs<'a>,
    pub jobs: &'a Jobs<'a>,
    pub results: &'a ResultsLayout,
    pub area_words: u32,
    /// Whether the kernels that draw the tokens also store them.
    pub writes_tokens: bool,
}

impl Placer<'_> {
    pub fn place(&self, slice: &Slice) -> Placed {
        let Self { inputs, .. } = self;
        let logits = slice.needs.logits(inputs);
        let first_draft: usize = slice.requests.iter().map(|&index| self.results.records(index as usize).len()).sum();
        let mut placed = Placed {
            jobs: Vec::with_capacity(slice.needs.jobs as usize),
            // At `NO_STEP`.
            steps: vec![Step::default()],
            leads: Vec::new(),
            target: Demands::default(),
            draft_model: Demands::default(),
        };
        let mut drafts = Vec::new();

        for &index in &slice.requests {
            let request = &inputs.requests[index as usize];
            if request.draft_count() > 0 {
                placed.leads.push(placed.jobs.len() as u32);
            }
            for record in self.results.records(index as usize) {
                let planned = &self.jobs.planned[record];
                let mut job = Job { first_step: placed.steps.len() as u32, ..planned.job };
                placed.steps.extend_from_slice(&self.jobs.steps[planned.steps.clone()]);
                if let Some(row) = draft_row(request).filter(|_| job.draft.position < job.draft.count) {
                    let mut model = Planned { job: self.on_draft_model(slice, job, row), ..planned.clone() };
                    if let Some(u) = planned.redraft_u.filter(|_| !inputs.draft_rows_are_probabilities) {
                        job.flags |= FLAG_REDRAFTS;
                        model.job.first_step = placed.steps.len() as u32;
                        let with_u =
                            |&step: &Step| if step.kind == STEP_DRAW { Step { value: u, ..step } } else { step };
                        placed.steps.extend(self.jobs.steps[planned.steps.clone()].iter().map(with_u));
                    }
                    job.draft.model_job = (first_draft + drafts.len()) as u32;
                    placed.draft_model.add(&model);
                    drafts.push(model.job);
                }
                placed.target.add(planned);
                placed.jobs.push(Job {
                    start: inputs.logits.start_in(logits, request.row + job.draft.position),
                    dtype: inputs.logits.layout.dtype as u32,
                    result: record as u32,
                    scores: Scores { results_at: self.results.scores_at(index as usize) as u32, ..job.scores },
                    slot: inputs.output.map_or(request.slot.unwrap_or(index), |_| index - slice.needs.requests.0),
                    flags: job.flags | if self.writes_tokens { FLAG_WRITES_TOKEN } else { 0 },
                    ..job
                });
            }
        }
        placed.jobs.extend(drafts);
        for (index, job) in (0..).zip(&mut placed.jobs) {
            job.area = index * self.area_words;
        }
        placed
    }

    /// The same position on the draft model's rows, of which `first_row` is the request's first.
    fn on_draft_model(&self, slice: &Slice, job: Job, first_row: u32) -> Job {
        let Self { inputs, .. } = self;
        let (rows, range) = inputs.draft_rows.zip(slice.needs.draft_logits(inputs)).expect("validated");
        let flags = match inputs.draft_rows_are_probabilities {
            true => FLAG_PROBABILITIES,
            false => job.flags & !(FLAG_LOGPROBS | FLAG_RAW_LOGPROBS | FLAG_RAW_SUMMARIES),
        };
        let start = rows.start_in(range, first_row + job.draft.position);
        Job { start, dtype: rows.layout.dtype as u32, flags: flags | FLAG_DRAFT_MODEL, ..job }
    }
}
