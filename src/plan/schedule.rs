//! Plans a batch: its jobs, its slices, and the passes over each.

use super::area::{chunks, list_capacity};
use super::dispatcher::Dispatcher;
use super::inputs::Reaches;
use super::jobs::Jobs;
use super::place::{Placed, Placer};
use super::results::ResultsLayout;
use super::slices::{Slice, slices};
use super::{Inputs, Plan, Range, Resource, Words};
use crate::api::error::at_most;
use crate::api::{Error, Output, Request};
use crate::kernels::constants::*;
use crate::kernels::records::{Params, State};
use crate::kernels::{Binding, Kernel};

pub fn plan<'a>(inputs: &Inputs<'a>, stamp: u32) -> Result<(Plan<'a>, ResultsLayout), Error> {
    let reaches = inputs.validate()?;
    let (limit, alignment) = (inputs.limits.binding_bytes, inputs.limits.alignment);
    let results = ResultsLayout::new(inputs, stamp);
    at_most("bytes of results", results.bytes(), limit)?;
    if inputs.requests.is_empty() {
        return Ok((Plan::new(inputs.limits), results));
    }

    let mut jobs = Jobs::with_capacity(inputs.requests.len());
    for (index, request) in inputs.requests.iter().enumerate() {
        jobs.push(inputs, request, inputs.lists(index));
        at_most("bytes of histories, biases and masks from the host", 4 * jobs.words.words() as u64, limit)?;
    }

    let output_words = inputs.token_layout().words(inputs.output, inputs.logits.layout.vocab);
    if let Some(destination) = inputs.destination {
        destination.must_hold(if inputs.output.is_some() { "output" } else { "tokens" }, output_words)?;
    }
    if inputs.output.is_none() {
        at_most("bytes of tokens", 4 * output_words + alignment, limit)?;
    }

    let mut plan = Plan { results_bytes: results.bytes(), output_bytes: 4 * output_words, ..Plan::new(inputs.limits) };
    let words = plan.begin_with(std::mem::take(&mut jobs.words));
    let destination = inputs.destination.unwrap_or(Words { offset: 0, buffer_size: plan.output_bytes, alignment });
    let commits = needs_commit(inputs);
    let writes_tokens = inputs.output.is_none() && !commits;
    let scheduler = Scheduler {
        placer: Placer { inputs, jobs: &jobs, results: &results, writes_tokens },
        params: Params { stamp, output_at: destination.first_word(), ..params(inputs, &results) },
        ranges: batch_ranges(inputs, reaches, words, &results),
        tokens: destination.range(Resource::Output, output_words),
        commits,
    };
    for slice in slices(inputs, |request| scheduler.placer.scratch_bytes(request))? {
        scheduler.schedule(&mut plan, &slice);
    }
    // The tokens may go where a later slice still has drafts to read.
    plan.dispatches.sort_by_key(|dispatch| dispatch.variant.kernel == Kernel::Commit);
    Ok((plan, results))
}

fn needs_commit(inputs: &Inputs<'_>) -> bool {
    let has_rules = |request: &Request| {
        let stops =
            !request.stop_tokens.is_empty() || !request.stop_sequences.is_empty() || request.max_tokens.is_some();
        stops || request.draft.is_some() || request.sequence.is_some() || request.mirostat_tau.is_some()
    };
    inputs.output.is_none()
        && (inputs.destination_holds_logits
            || inputs.destination_holds_scored
            || inputs.fixed_token_layout.is_some()
            || inputs.requests.iter().any(has_rules))
}

fn params(inputs: &Inputs<'_>, results: &ResultsLayout) -> Params {
    let vocab = inputs.logits.layout.vocab;
    Params {
        vocab,
        chunks: chunks(vocab),
        list_capacity: list_capacity(vocab),
        fallback_token: inputs.fallback_token,
        mus_at: results.mus_at() as u32,
        rank_parts: results.rank_parts,
        output_kind: match inputs.output {
            Some(Output::ScaledLogits) => OUTPUT_SCALED,
            Some(Output::MaskedLogits) => OUTPUT_MASKED,
            _ => OUTPUT_PROBABILITIES,
        },
        sequence_capacity: inputs.sequences.map_or(0, |slots| slots.capacity()),
        slots: inputs.token_layout().slots,
        run_width: inputs.token_layout().run_width,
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
    bind(Binding::Results, Range::whole(Resource::Results, results.bytes()));
    bind(Binding::Output, spare(0, inputs));
    let [tokens, logprobs] = inputs.sequences.map_or([1, 2].map(|index| spare(index, inputs)), |slots| slots.ranges());
    bind(Binding::Sequences, tokens);
    bind(Binding::SequenceLogprobs, logprobs);
    if let Some((masks, _)) = inputs.masks.filter(|_| reaches.masks > 0) {
        bind(Binding::Masks, masks.range(Resource::Masks, reaches.masks));
    }
    if let Some(tokens) = inputs.draft_tokens.filter(|_| reaches.draft_tokens > 0) {
        bind(Binding::Drafts, tokens.range(Resource::DraftTokens, reaches.draft_tokens));
    }
    if let Some(tokens) = inputs.scored_tokens.filter(|_| reaches.scored_tokens > 0) {
        bind(Binding::ScoredTokens, tokens.range(Resource::ScoredTokens, reaches.scored_tokens));
    }
    ranges
}

/// The scratch buffer starts with these, for writable slots that a batch has no use for.
const SPARES: u64 = 3;

fn spare(index: u64, inputs: &Inputs<'_>) -> Range {
    Range { resource: Resource::Scratch, offset: index * inputs.limits.alignment, size: inputs.limits.alignment }
}

/// What the slices of a batch have in common.
struct Scheduler<'a> {
    placer: Placer<'a>,
    params: Params,
    ranges: [Range; Binding::COUNT],
    tokens: Range,
    commits: bool,
}

impl Scheduler<'_> {
    /// Slices run one after another, so each has the whole scratch buffer.
    fn bind_scratch(&self, plan: &mut Plan<'_>, placed: &Placed<'_>, ranges: &mut [Range; Binding::COUNT]) {
        let alignment = plan.limits.alignment;
        let mut end = SPARES * alignment;
        for (binding, bytes) in [
            (Binding::States, (placed.jobs.len() * size_of::<State>()) as u64),
            (Binding::Scratch, 4 * u64::from(placed.scratch_words)),
        ] {
            let offset = end.next_multiple_of(alignment);
            end = offset + bytes;
            ranges[binding as usize] = Range::covering(Resource::Scratch, offset, end, alignment);
        }
        plan.scratch_bytes = plan.scratch_bytes.max(end);
    }

    fn schedule(&self, plan: &mut Plan<'_>, slice: &Slice) {
        let inputs = self.placer.inputs;
        let placed = self.placer.place(slice);
        let (mut params, mut ranges) = (self.params, self.ranges);
        self.bind_scratch(plan, &placed, &mut ranges);
        ranges[Binding::Jobs as usize] = plan.push(bytemuck::cast_slice(&placed.jobs));
        ranges[Binding::Actions as usize] = plan.push(bytemuck::cast_slice(&placed.actions));
        ranges[Binding::Logits as usize] = slice.extent.logits(inputs);
        if let Some((start, end)) = slice.extent.output_bytes(inputs) {
            ranges[Binding::Output as usize] = Range::covering(Resource::Output, start, end, plan.limits.alignment);
            params.output_at = (start % plan.limits.alignment / 4) as u32;
        } else if !self.commits {
            ranges[Binding::Output as usize] = self.tokens;
        }

        let target = Dispatcher::new(plan, &placed.target, params, ranges, Some(inputs.logits.loader()));
        target.sample(plan);
        if !placed.leads.is_empty() {
            self.verify(plan, slice, &placed, params, ranges);
        }
        target.over_jobs(plan, Kernel::Report, params.rank_parts, |planned| planned.has(FLAG_LOGPROBS));
        target.over_tasks(plan, Kernel::Rank, params.rank_parts, |planned| planned.job.scores.count);
        match inputs.output {
            Some(Output::SortedTopK(_)) => target.over_jobs(plan, Kernel::Sorted, 1, |_| true),
            Some(_) => target.over_jobs(plan, Kernel::Dense, target.row_width(), |_| true),
            None if self.commits => target.with(Binding::Output, self.tokens).invocation_per_job(plan, Kernel::Commit),
            None => {}
        }
    }

    /// Judges the drafts, once the target has its distributions.
    fn verify(
        &self,
        plan: &mut Plan<'_>,
        slice: &Slice,
        placed: &Placed<'_>,
        params: Params,
        mut ranges: [Range; Binding::COUNT],
    ) {
        let inputs = self.placer.inputs;
        if let Some((rows, range)) = inputs.draft_rows.zip(slice.extent.draft_logits(inputs)) {
            ranges[Binding::DraftRows as usize] = range;
            if !inputs.draft_rows_are_probabilities {
                let params = Params { first_job: placed.target.len() as u32, ..params };
                Dispatcher::new(plan, &placed.draft_model, params, ranges, Some(rows.loader()))
                    .with(Binding::Logits, range)
                    .sample(plan);
            }
        }
        ranges[Binding::Tasks as usize] = plan.push(bytemuck::cast_slice(&placed.leads));
        let leads = Vec::from_iter(placed.leads.iter().map(|lead| placed.target[lead.job as usize]));
        let requests = Dispatcher::new(plan, &leads, params, ranges, None);
        requests.over_jobs(plan, Kernel::Accept, 1, |_| true);
        requests.over_jobs(plan, Kernel::Residual, requests.row_width(), |_| true);
        requests.over_jobs(plan, Kernel::Settle, 1, |_| true);
    }
}
