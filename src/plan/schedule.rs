//! Plans a batch: its jobs, its slices, and the passes over each.

use super::area::{chunks, list_capacity};
use super::dispatcher::Dispatcher;
use super::inputs::Reaches;
use super::jobs::Jobs;
use super::place::{Placed, Placer};
use super::results::{Decoder, ResultsLayout};
use super::slices::{Slice, slices};
use super::{Inputs, Plan, Range, Resource, Words};
use crate::api::error::at_most;
use crate::api::{Error, Marks, Output, Request, sorted_by_number};
use crate::kernels::constants::*;
use crate::kernels::records::{Params, State};
use crate::kernels::{Binding, Kernel};

pub fn plan<'a>(inputs: &Inputs<'a>, stamp: u32) -> Result<(Plan<'a>, Decoder), Error> {
    let mut plan = Plan::new(inputs.limits);
    let mut words = Jobs::upload_for(inputs.requests.len());
    let mut parts = Vec::new();
    for part in inputs.parts() {
        let reaches = part.validate(&mut Marks::default())?;
        let results = ResultsLayout::new(&part, plan.results_bytes.next_multiple_of(plan.limits.alignment), stamp);
        at_most("bytes of results", results.offset + results.bytes(), plan.limits.binding_bytes)?;
        plan.results_bytes = results.offset + results.bytes();
        let mut jobs = Jobs::new(&part, words)?;
        words = std::mem::take(&mut jobs.words);
        parts.push((part, reaches, results, jobs));
    }

    if !inputs.requests.is_empty() {
        let words = plan.begin_with(words);
        for (part, reaches, results, jobs) in &parts {
            schedule_part(&mut plan, part, jobs, results, batch_ranges(part, *reaches, words, results), stamp)?;
        }
    }
    // The tokens may go where a later slice still has drafts to read.
    plan.dispatches = sorted_by_number(&plan.dispatches, |dispatch| (dispatch.variant.kernel == Kernel::Commit).into());

    let mut layouts = parts.into_iter().map(|(part, _, results, _)| (part.only_reports, results));
    let (_, samples) = layouts.next().expect("a batch has a part");
    let reports = layouts.find_map(|(only_reports, results)| only_reports.then_some(results));
    Ok((plan, Decoder { samples, reports }))
}

fn schedule_part(
    plan: &mut Plan<'_>,
    inputs: &Inputs<'_>,
    jobs: &Jobs<'_>,
    results: &ResultsLayout,
    ranges: [Range; Binding::COUNT],
    stamp: u32,
) -> Result<(), Error> {
    let (alignment, commits) = (inputs.limits.alignment, needs_commit(inputs));
    let mut scheduler = Scheduler {
        placer: Placer { inputs, jobs, results, writes_tokens: inputs.gives_tokens() && !commits },
        params: Params { stamp, ..params(inputs, results) },
        ranges,
        tokens: ranges[Binding::Output as usize],
        commits,
    };
    if inputs.gives_tokens() {
        plan.tokens_bytes = 4 * inputs.written_words();
        let place = inputs.tokens.unwrap_or(Words { offset: 0, buffer_size: plan.tokens_bytes });
        scheduler.tokens = place.range(Resource::Tokens, inputs.written_words(), alignment);
        scheduler.params.output_at = place.first_word(alignment);
    }
    for slice in slices(inputs, |request| scheduler.placer.scratch_bytes(request))? {
        scheduler.schedule(plan, &slice);
    }
    Ok(())
}

fn needs_commit(inputs: &Inputs<'_>) -> bool {
    let has_rules = |request: &Request| {
        let stops =
            !request.stop_tokens.is_empty() || !request.stop_sequences.is_empty() || request.max_tokens.is_some();
        stops || request.draft.is_some() || request.sequence.is_some() || request.mirostat_tau.is_some()
    };
    inputs.gives_tokens()
        && (inputs.tokens_share_buffer || inputs.fixed_token_layout.is_some() || inputs.requests.iter().any(has_rules))
}

fn params(inputs: &Inputs<'_>, results: &ResultsLayout) -> Params {
    let vocab = inputs.logits.layout.vocab;
    let tokens = inputs.token_layout();
    Params {
        vocab,
        chunks: chunks(vocab),
        list_capacity: list_capacity(vocab),
        fallback_token: inputs.fallback_token,
        mus_at: results.mus_at() as u32,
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
    let (mut ranges, alignment) = ([words; Binding::COUNT], inputs.limits.alignment);
    let mut bind = |binding: Binding, range: Range| ranges[binding as usize] = range;
    bind(Binding::Results, Range { resource: Resource::Results, offset: results.offset, size: results.bytes() });
    bind(Binding::Output, spare(0, inputs));
    let [tokens, logprobs] = inputs.sequences.map_or([1, 2].map(|index| spare(index, inputs)), |slots| slots.ranges());
    bind(Binding::Sequences, tokens);
    bind(Binding::SequenceLogprobs, logprobs);
    if let Some((masks, _)) = inputs.masks.filter(|_| reaches.masks > 0) {
        bind(Binding::Masks, masks.range(Resource::Masks, reaches.masks, alignment));
    }
    if let Some(tokens) = inputs.draft_tokens.filter(|_| reaches.draft_tokens > 0) {
        bind(Binding::Drafts, tokens.range(Resource::DraftTokens, reaches.draft_tokens, alignment));
    }
    if let Some(tokens) = inputs.scored_tokens.filter(|_| reaches.scored_tokens > 0) {
        bind(Binding::ScoredTokens, tokens.range(Resource::ScoredTokens, reaches.scored_tokens, alignment));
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
        if placed.target.iter().any(|planned| planned.has(FLAG_TREE)) {
            target.invocation_per_job(plan, Kernel::Follow);
        }
        target.over_tasks(plan, Kernel::Candidates, 1, |planned| planned.has(FLAG_BEAM).into());
        target.over_jobs(plan, Kernel::Advance, 1, |planned| planned.has(FLAG_BEAM) && planned.job.draft.position == 0);
        target.over_jobs(plan, Kernel::Report, params.rank_parts, |planned| planned.has(FLAG_LOGPROBS));
        target.over_tasks(plan, Kernel::Rank, params.rank_parts, |planned| planned.job.scores.count);
        match inputs.output_kind() {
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
