//! The passes over each slice of one part of a batch.

use super::area::{chunks, list_capacity};
use super::dispatcher::{Dispatcher, JobList};
use super::inputs::Reaches;
use super::jobs::Jobs;
use super::place::{Placed, Placer};
use super::results::ResultsLayout;
use super::slices::Extent;
use super::{Inputs, Plan, Range, Resource, TokenLayout};
use crate::api::{Output, Request};
use crate::kernels::constants::*;
use crate::kernels::records::{Params, State, Uniforms};
use crate::kernels::{Binding, Kernel};

/// Stands for a range in one of the caller's buffers, until a step says where that is.
fn somewhere_in(resource: Resource) -> Range {
    Range::whole(resource, 0)
}

/// `firsts` gives each request the first that is alike.
fn needs_commit(inputs: &Inputs<'_>, firsts: &[u32]) -> bool {
    let has_rules = |request: &Request| {
        let stops =
            !request.stop_tokens.is_empty() || !request.stop_sequences.is_empty() || request.max_tokens.is_some();
        stops || request.draft.is_some() || request.sequence.is_some() || request.carries_state()
    };
    let mut kinds = firsts.iter().map(|&first| &inputs.requests[first as usize]);
    inputs.gives_tokens() && (inputs.tokens_share_buffer || inputs.fixed_token_layout.is_some() || kinds.any(has_rules))
}

fn params(inputs: &Inputs<'_>, results: &ResultsLayout, tokens: TokenLayout) -> Params {
    let vocab = inputs.logits.layout.vocab;
    Params {
        vocab,
        chunks: chunks(vocab),
        list_capacity: list_capacity(vocab),
        fallback_token: inputs.fallback_token,
        states_at: results.states_at() as u32,
        rank_parts: results.rank_parts,
        output_kind: match inputs.output_kind() {
            Some(Output::ScaledLogits) => OUTPUT_SCALED,
            Some(Output::MaskedLogits) => OUTPUT_MASKED,
            _ => OUTPUT_PROBABILITIES,
        },
        sequence_capacity: inputs.sequences.map_or(0, |slots| slots.capacity()),
        slots: tokens.slots,
        run_width: tokens.run_width,
        origins_at: if tokens.has_origins { tokens.token_words() as u32 } else { 0 },
        ..Params::default()
    }
}

/// The ranges that every slice binds. A slot that no job reads gets something harmless.
fn batch_ranges(
    inputs: &Inputs<'_>,
    reaches: Reaches,
    words: Range,
    results: &ResultsLayout,
) -> [Range; Binding::COUNT] {
    let mut ranges = [words; Binding::COUNT];
    let mut bind = |binding: Binding, range: Range| ranges[binding as usize] = range;
    bind(Binding::Results, Range { resource: Resource::Results, offset: results.offset, size: results.bytes() });
    bind(Binding::Output, spare(0, inputs));
    let [tokens, logprobs] = inputs.sequences.map_or([1, 2].map(|index| spare(index, inputs)), |slots| slots.ranges());
    bind(Binding::Sequences, tokens);
    bind(Binding::SequenceLogprobs, logprobs);
    for (binding, resource, reach) in [
        (Binding::Masks, Resource::Masks, reaches.masks),
        (Binding::Drafts, Resource::DraftTokens, reaches.draft_tokens),
        (Binding::ScoredTokens, Resource::ScoredTokens, reaches.scored_tokens),
    ] {
        bind(binding, if reach > 0 { somewhere_in(resource) } else { words });
    }
    bind(Binding::Logits, somewhere_in(Resource::Logits));
    bind(Binding::Uniforms, Range::whole(Resource::StepUpload, results.record_count() * size_of::<Uniforms>() as u64));
    ranges
}

/// The scratch buffer starts with these, for writable slots that a batch has no use for.
const SPARES: u64 = 3;

fn spare(index: u64, inputs: &Inputs<'_>) -> Range {
    Range { resource: Resource::Scratch, offset: index * inputs.limits.alignment, size: inputs.limits.alignment }
}

/// What the slices of a part have in common.
pub struct Scheduler<'a> {
    pub placer: Placer<'a>,
    params: Params,
    ranges: [Range; Binding::COUNT],
    commits: bool,
}

impl<'a> Scheduler<'a> {
    /// `words` is where the upload has the requests' lists.
    pub fn new(
        inputs: &'a Inputs<'a>,
        firsts: &[u32],
        jobs: &'a Jobs,
        results: &'a ResultsLayout,
        reaches: Reaches,
        words: Range,
    ) -> Self {
        let commits = needs_commit(inputs, firsts);
        Self {
            placer: Placer { inputs, jobs, results, writes_tokens: inputs.gives_tokens() && !commits },
            params: params(inputs, results, reaches.tokens),
            ranges: batch_ranges(inputs, reaches, words, results),
            commits,
        }
    }

    fn list(&self, indices: &'a [u32]) -> JobList<'a> {
        JobList { planned: &self.placer.jobs.planned, indices }
    }

    /// Slices run one after another, so each has the whole scratch buffer.
    fn bind_scratch(&self, plan: &mut Plan, placed: &Placed, ranges: &mut [Range; Binding::COUNT]) {
        let alignment = plan.limits.alignment;
        let mut end = SPARES * alignment;
        for (binding, bytes) in [
            (Binding::States, ((placed.target.len() + placed.draft_model.len()) * size_of::<State>()) as u64),
            (Binding::Scratch, 4 * u64::from(placed.scratch_words)),
        ] {
            let offset = end.next_multiple_of(alignment);
            end = offset + bytes;
            ranges[binding as usize] = Range::covering(Resource::Scratch, offset, end, alignment);
        }
        plan.scratch_bytes = plan.scratch_bytes.max(end);
    }

    pub fn schedule(&self, plan: &mut Plan, requests: &[u32], extent: &Extent, placed: &mut Placed) {
        let (inputs, params, mut ranges) = (self.placer.inputs, self.params, self.ranges);
        ranges[Binding::Jobs as usize] = plan.push_with(|upload| self.placer.place(requests, extent, placed, upload));
        ranges[Binding::Actions as usize] = plan.push(bytemuck::cast_slice(&placed.actions));
        self.bind_scratch(plan, placed, &mut ranges);
        if inputs.output.is_some() {
            ranges[Binding::Output as usize] = somewhere_in(Resource::Output);
        } else if self.placer.writes_tokens {
            ranges[Binding::Output as usize] = somewhere_in(Resource::Tokens);
        }

        let target = Dispatcher::new(plan, self.list(&placed.target), params, ranges, Some(inputs.logits.loader()));
        target.sample(plan);
        target.over_jobs(plan, Kernel::Reshape, target.row_width(), |planned| planned.has(FLAG_ADAPTIVE));
        target.over_jobs(plan, Kernel::Adapt, 1, |planned| planned.has(FLAG_ADAPTIVE));
        if !placed.leads.is_empty() {
            self.verify(plan, extent, placed, ranges);
        }
        if self.list(&placed.target).any(|planned| planned.has(FLAG_TREE)) {
            target.invocation_per_job(plan, Kernel::Follow);
        }
        target.over_tasks(plan, Kernel::Candidates, 1, |planned| planned.has(FLAG_BEAM).into());
        target.over_jobs(plan, Kernel::Advance, 1, |planned| planned.has(FLAG_BEAM) && planned.job.draft.position == 0);
        target.over_jobs(plan, Kernel::Report, params.rank_parts, |planned| planned.has(FLAG_LOGPROBS));
        target.over_tasks(plan, Kernel::Rank, params.rank_parts, |planned| planned.job.scores.count);
        match inputs.output_kind() {
            Some(Output::SortedTopK(_)) => target.over_jobs(plan, Kernel::Sorted, 1, |_| true),
            Some(_) => target.over_jobs(plan, Kernel::Dense, target.row_width(), |_| true),
            None if self.commits => {
                target.with(Binding::Output, somewhere_in(Resource::Tokens)).invocation_per_job(plan, Kernel::Commit)
            }
            None => {}
        }
    }

    /// Judges the drafts, once the target has its distributions.
    fn verify(&self, plan: &mut Plan, extent: &Extent, placed: &Placed, mut ranges: [Range; Binding::COUNT]) {
        let inputs = self.placer.inputs;
        if let Some(rows) = extent.draft_rows.and(inputs.draft_rows) {
            ranges[Binding::DraftRows as usize] = somewhere_in(Resource::DraftRows);
            let params = Params { first_job: placed.target.len() as u32, ..self.params };
            let model = Dispatcher::new(plan, self.list(&placed.draft_model), params, ranges, Some(rows.loader()))
                .with(Binding::Logits, somewhere_in(Resource::DraftRows));
            match inputs.draft_rows_are_probabilities {
                true => model.over_jobs(plan, Kernel::Vet, model.row_width(), |_| true),
                false => model.sample(plan),
            }
        }
        ranges[Binding::Tasks as usize] = plan.push(bytemuck::cast_slice(&placed.leads));
        let requests = Dispatcher::new(plan, self.list(&placed.planned_leads), self.params, ranges, None);
        requests.over_jobs(plan, Kernel::Accept, 1, |_| true);
        requests.over_jobs(plan, Kernel::Residual, requests.row_width(), |_| true);
        requests.over_jobs(plan, Kernel::Settle, 1, |_| true);
    }
}
