//! Turns requests into jobs, and packs the lists that they point to.

use std::borrow::Cow;
use std::ops::Range;

use super::Inputs;
use crate::api::{DraftTokens, Mask, Output, Request, Stage};
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Drafting, HistoryPlace, Job, List, Scale, Step};
use crate::stages::{Route, below_one, edits};

/// A job, before it has a place in a slice.
#[derive(Clone, Debug)]
pub struct Planned {
    pub job: Job,
    pub route: Route,
    /// Among [`Jobs::steps`].
    pub steps: Range<usize>,
}

impl Planned {
    pub fn has(&self, flags: u32) -> bool {
        self.job.flags & flags != 0
    }

    pub fn switches(&self) -> Switches {
        self.route.switches
            | Switches::EDITS.when(self.has(FLAG_EDITED))
            | Switches::RAW.when(self.has(FLAG_RAW_LOGPROBS))
    }

    /// The most quads that its edits can touch.
    pub fn patches(&self) -> u32 {
        let Job { biases, penalties, history, draft, .. } = self.job;
        biases.count + penalties.window.min(history.length + draft.count)
    }
}

/// The jobs of a batch: one for each position of each request.
#[derive(Debug, Default)]
pub struct Jobs {
    pub planned: Vec<Planned>,
    pub steps: Vec<Step>,
    pub words: Vec<u32>,
}

impl Jobs {
    pub fn push(&mut self, inputs: &Inputs<'_>, request: &Request) {
        let shared = self.shared_fields(inputs, request);
        let request = &*as_needed_for(inputs.output, request);
        let mut shared_mask = None;
        for position in 0..=request.draft_count() {
            let first_step = self.steps.len();
            let route = Route::push(request, inputs.logits.layout.vocab, position, &mut self.steps);
            let mut job = Job { scan_scale: route.scan_scale.unwrap_or_default(), ..shared };
            job.flags |= flag(FLAG_WEIGHS, route.scan_scale.is_some())
                | flag(FLAG_MOMENTS, route.switches.has(Switches::MOMENTS));
            job.draft.position = position;
            if position < job.draft.count {
                job.draft.accept_u = below_one(request.accept_uniform(position));
            }
            if let Some(mask) = request.mask_at(position) {
                let is_shared = request.mask.as_ref().is_some_and(|shared| std::ptr::eq(shared, mask));
                job.mask = shared_mask.filter(|_| is_shared).unwrap_or_else(|| self.place_mask(inputs, mask));
                shared_mask = is_shared.then_some(job.mask);
                job.flags |= FLAG_EDITED | flag(FLAG_BUFFER_MASK, matches!(mask, Mask::Row(_)));
            }
            let mut planned = Planned { job, route, steps: first_step..self.steps.len() };
            planned.job.flags |= flag(FLAG_EDITED, planned.patches() > 0 || job.stops.min_tokens > 0);
            self.planned.push(planned);
        }
    }

    /// What all the positions of a request have in common.
    fn shared_fields(&mut self, inputs: &Inputs<'_>, request: &Request) -> Job {
        let words = &mut self.words;
        let mut job = Job {
            result: NOWHERE,
            temperature: Scale::of(if request.is_greedy() { 1.0 } else { request.temperature.into() }),
            mask: List { at: NOWHERE, count: 0 },
            biases: edits::biases(request, words),
            penalties: edits::penalties(request),
            history: edits::history(request, words),
            stops: edits::stops(request, words),
            draft: Drafting { count: request.draft_count(), model_job: NOWHERE, ..Drafting::default() },
            ..Job::default()
        };
        if let Some(count) = request.top_logprobs.filter(|_| inputs.output.is_none()) {
            job.top_logprobs = count;
            job.flags |= FLAG_LOGPROBS | flag(FLAG_RAW_LOGPROBS, !request.final_logprobs);
        }
        if let Some(sequence) = request.sequence {
            let slots = inputs.sequences.expect("validated");
            job.flags |= FLAG_SEQUENCE;
            let (at, generation) = (slots.word_of(sequence), sequence.generation);
            job.history = HistoryPlace { at, generation, length: slots.capacity(), ..job.history };
        }
        match request.draft.as_ref().map(|draft| &draft.tokens) {
            Some(DraftTokens::Host(tokens)) => job.draft.at = edits::push(words, tokens).at,
            Some(&DraftTokens::Buffer { first, stride, count: 1.. }) => {
                job.flags |= FLAG_BUFFER_DRAFTS;
                job.draft.at = inputs.draft_tokens.expect("validated").first_word() + first;
                job.draft.stride = stride;
            }
            _ => return job,
        }
        job.draft.redraw_u = below_one(request.draw_uniform());
        job
    }

    fn place_mask(&mut self, inputs: &Inputs<'_>, mask: &Mask) -> List {
        match mask {
            Mask::Words(mask) => {
                edits::push(&mut self.words, &mask[..mask.len().min(inputs.logits.layout.vocab.div_ceil(32) as usize)])
            }
            Mask::Row(row) => {
                let (masks, width) = inputs.masks.expect("validated");
                List { at: masks.first_word() + row * width, count: width }
            }
        }
    }
}

fn flag(flag: u32, condition: bool) -> u32 {
    if condition { flag } else { 0 }
}

/// Some outputs are the final distribution of a plainer request.
fn as_needed_for(output: Option<Output>, request: &Request) -> Cow<'_, Request> {
    let only = |stage: Stage| request.clone().order([stage]).keep_ties(false);
    match output {
        Some(Output::ScaledLogits) => Cow::Owned(only(Stage::Temperature).temperature(0.0)),
        Some(Output::Softmax) => Cow::Owned(only(Stage::Temperature)),
        Some(Output::SortedTopK(k)) => Cow::Owned(only(Stage::TopK).temperature(1.0).top_k(k)),
        _ => Cow::Borrowed(request),
    }
}
