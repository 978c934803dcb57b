//! Places a batch's jobs in slices, and orders the passes over each.

use super::area::Area;
use super::jobs::push_jobs;
use super::route::route;
use super::slices::{Slice, draft_row, slices};
use super::{ALIGNMENT, Inputs, Pass, Plan, Range, Resource};
use crate::error::at_most;
use crate::records::*;
use crate::results::ResultsLayout;
use crate::shaders::{Binding, Kernel, Loader};
use crate::{Dtype, Error, Mask, Output, Request};

pub fn plan(inputs: &Inputs<'_>, stamp: u32) -> Result<(Plan, ResultsLayout), Error> {
    let extents = inputs.validate()?;
    let (vocab, limit) = (inputs.logits.layout.vocab, inputs.limits.binding_bytes);
    let results = ResultsLayout::new(inputs.requests, inputs.output.is_none(), stamp);
    at_most("bytes of results", results.bytes(), limit)?;
    if inputs.requests.is_empty() {
        return Ok((Plan::default(), results));
    }

    let mut words = Vec::with_capacity(upload_estimate(inputs));
    let mut jobs = Vec::with_capacity(inputs.requests.len());
    for request in inputs.requests {
        push_jobs(inputs, request, &mut words, &mut jobs);
        at_most("bytes of histories, biases and masks from the host", 4 * words.len() as u64, limit)?;
    }

    let requests = inputs.requests.len() as u64;
    let longest_draft =
        inputs.requests.iter().filter(|request| request.draft.is_some()).map(Request::draft_count).max();
    let run_width = match inputs.output {
        Some(Output::SortedTopK(k)) => k,
        _ => longest_draft.map_or(0, |drafts| drafts + 1),
    };
    let output_words = requests
        * match inputs.output {
            Some(output) => output.values_per_request(vocab),
            None => longest_draft.map_or(1, |_| 2 + u64::from(run_width)),
        };
    if let Some(destination) = inputs.destination {
        destination.must_hold(if inputs.output.is_some() { "output" } else { "tokens" }, output_words)?;
    }
    if inputs.output.is_none() {
        at_most("bytes of tokens", 4 * output_words + ALIGNMENT, limit)?;
    }

    let has_rules = |request: &Request| {
        request.sequence.is_some() || !request.stop_tokens.is_empty() || request.max_tokens.is_some()
    };
    let area = Area::new(vocab, &jobs);
    let mut plan = Plan {
        results_bytes: results.bytes(),
        output_bytes: 4 * output_words,
        busy_invocations: inputs.limits.busy_invocations,
        ..Plan::default()
    };
    // A slot that no job reads is still bound, to something harmless.
    let mut ranges = [plan.begin_with(words); Binding::COUNT];
    let mut bind = |binding: Binding, range: Range| ranges[binding as usize] = range;
    bind(Binding::Results, Range::covering(Resource::Results, 0, results.bytes()));
    bind(Binding::Output, spare(0));
    bind(
        Binding::Sequences,
        inputs.sequences.map_or(spare(1), |slots| Range::covering(Resource::Sequences, 0, slots.bytes())),
    );
    if let Some((masks, _)) = inputs.masks.filter(|_| extents.masks > 0) {
        bind(Binding::Masks, masks.range(Resource::Masks, extents.masks));
    }
    if let Some(tokens) = inputs.draft_tokens.filter(|_| extents.draft_tokens > 0) {
        bind(Binding::Drafts, tokens.range(Resource::DraftTokens, extents.draft_tokens));
    }

    let destination = inputs.destination.unwrap_or(super::Words { offset: 0, buffer_size: plan.output_bytes });
    let scheduler = Scheduler {
        inputs,
        jobs,
        results: &results,
        area,
        ranges,
        tokens: destination.range(Resource::Output, output_words),
        commits: inputs.output.is_none()
            && (inputs.destination_holds_logits || run_width > 0 || inputs.requests.iter().any(has_rules)),
        params: Params {
            stamp,
            fallback_token: inputs.fallback_token,
            logprobs_at: results.logprobs_at() as u32,
            logprobs_stride: results.logprobs_stride,
            output_at: destination.first_word(),
            output_kind: match inputs.output {
                Some(Output::ScaledLogits) => OUTPUT_SCALED,
                Some(Output::MaskedLogits) => OUTPUT_MASKED,
                _ => OUTPUT_PROBABILITIES,
            },
            sequence_capacity: inputs.sequences.map_or(0, |slots| slots.capacity()),
            request_count: requests as u32,
            run_width,
            ..area.params
        },
    };
    for slice in slices(inputs, area.bytes_per_job())? {
        scheduler.schedule(&mut plan, &slice);
    }
    // The tokens may go where a later slice still has drafts to read.
    plan.dispatches.sort_by_key(|dispatch| dispatch.variant.kernel == Kernel::Commit);
    Ok((plan, results))
}

/// Most of what will be uploaded, in words, so that masks and histories are copied only once.
fn upload_estimate(inputs: &Inputs<'_>) -> usize {
    let mask = inputs.logits.layout.vocab.div_ceil(32) as usize;
    let own = |request: &Request| {
        let history = if request.has_penalty() { request.prompt.len() + request.output.len() } else { 0 };
        size_of::<Job>() / 4 + history + if matches!(request.mask, Some(Mask::Words(_))) { mask } else { 0 }
    };
    (inputs.requests.iter().map(own).sum::<usize>() + 256).min(inputs.limits.binding_bytes as usize / 4)
}

/// The scratch buffer starts with these, for writable slots that a batch has no use for.
const SPARES: u64 = 2;

fn spare(index: u64) -> Range {
    Range::covering(Resource::Scratch, index * ALIGNMENT, (index + 1) * ALIGNMENT)
}

/// What the slices of a batch have in common.
struct Scheduler<'a> {
    inputs: &'a Inputs<'a>,
    /// One for each record of `results`.
    jobs: Vec<Job>,
    results: &'a ResultsLayout,
    area: Area,
    params: Params,
    ranges: [Range; Binding::COUNT],
    tokens: Range,
    commits: bool,
}

/// A slice's jobs: the target's, then the draft model's, then one for each residual.
struct Placed {
    jobs: Vec<Job>,
    first_draft: usize,
    first_redraw: usize,
}

impl Scheduler<'_> {
    fn place(&self, slice: &Slice) -> Placed {
        let Self { inputs, .. } = self;
        let vocab = inputs.logits.layout.vocab;
        let (logits, draft_logits) = (slice.needs.logits(inputs), slice.needs.draft_logits(inputs));
        let first_draft = slice.requests.iter().map(|&index| self.results.records(index as usize).len()).sum();
        let first_redraw = (slice.needs.jobs - slice.needs.redraws) as usize;
        let mut jobs = Vec::with_capacity(slice.needs.jobs as usize);
        let (mut drafts, mut redraws) = (Vec::new(), Vec::new());

        for &index in &slice.requests {
            let request = &inputs.requests[index as usize];
            let lead = jobs.len() as u32;
            let draft_lead = draft_row(request).map_or(NOWHERE, |_| (first_draft + drafts.len()) as u32);
            let redraw = (first_redraw + redraws.len()) as u32;
            for record in self.results.records(index as usize) {
                let job = Job { lead, draft_lead, redraw, ..self.jobs[record] };
                if let Some(row) = draft_row(request).filter(|_| job.position < job.draft_count) {
                    let start = inputs
                        .draft_rows
                        .zip(draft_logits)
                        .map(|(rows, range)| rows.start_in(range, row + job.position));
                    let flags = match inputs.draft_rows_are_probabilities {
                        true => FLAG_PROBABILITIES | (job.flags & FLAG_BUFFER_DRAFTS),
                        false => job.flags,
                    };
                    drafts.push(Job { start: start.expect("validated"), flags, ..job });
                }
                let writes_token = inputs.output.is_none() && !self.commits;
                jobs.push(Job {
                    start: inputs.logits.start_in(logits, request.row + job.position),
                    result: record as u32,
                    slot: index - inputs.output.map_or(0, |_| slice.needs.requests.0),
                    flags: job.flags | if writes_token { FLAG_WRITES_TOKEN } else { 0 },
                    ..job
                });
            }
            if request.draft_count() > 0 {
                let plain = route(&Request::new(0).uniform(request.draw_uniform()), vocab, false);
                redraws.push(Job {
                    start: redraws.len() as u32 * vocab.next_multiple_of(4),
                    lead,
                    draft_lead,
                    ..plain
                });
            }
        }
        jobs.extend(drafts.into_iter().chain(redraws));
        for (index, job) in jobs.iter_mut().enumerate() {
            job.area = index as u32 * self.area.pairs;
        }
        Placed { jobs, first_draft, first_redraw }
    }

    /// Slices run one after another, so each has the whole scratch buffer.
    fn bind_scratch(&self, plan: &mut Plan, jobs: u64, ranges: &mut [Range; Binding::COUNT]) {
        let mut end = SPARES * ALIGNMENT;
        for (binding, size) in [
            (Binding::States, jobs * STATE_BYTES),
            (Binding::Counters, COUNTERS_BYTES * if self.area.has_counters { jobs } else { 1 }),
            (Binding::Scratch, jobs * 8 * u64::from(self.area.pairs)),
        ] {
            let offset = end.next_multiple_of(ALIGNMENT);
            end = offset + size;
            ranges[binding as usize] = Range::covering(Resource::Scratch, offset, end);
        }
        plan.scratch_bytes = plan.scratch_bytes.max(end);
    }

    fn schedule(&self, plan: &mut Plan, slice: &Slice) {
        let Self { inputs, .. } = self;
        let placed = self.place(slice);
        let mut params = Params { first_redraw: placed.first_redraw as u32, ..self.params };
        let mut ranges = self.ranges;
        self.bind_scratch(plan, slice.needs.jobs, &mut ranges);
        ranges[Binding::Jobs as usize] = plan.push(bytemuck::cast_slice(&placed.jobs));
        ranges[Binding::Logits as usize] = slice.needs.logits(inputs);
        if let Some((start, end)) = slice.needs.output_bytes(inputs) {
            ranges[Binding::Output as usize] = Range::covering(Resource::Output, start, end);
            params.output_at = (start % ALIGNMENT / 4) as u32;
        } else if !self.commits {
            ranges[Binding::Output as usize] = self.tokens;
        }

        let target = Pass::new(plan, &placed.jobs[..placed.first_draft], params, ranges, Some(inputs.logits.loader()));
        target.sample(plan);
        if slice.needs.redraws > 0 {
            self.verify(plan, slice, &placed, &target, params, ranges);
        }
        if target.any(FLAG_LOGPROBS) {
            target.over_chunks(plan, Kernel::ReportScan, TILE_CHUNKS);
            target.workgroup_per_job(plan, Kernel::Report);
        }
        match inputs.output {
            Some(Output::SortedTopK(_)) => target.workgroup_per_job(plan, Kernel::Sorted),
            Some(_) => target.workgroup_per_tile(plan, Kernel::Dense),
            None if self.commits => target.with(Binding::Output, self.tokens).invocation_per_job(plan, Kernel::Commit),
            None => {}
        }
    }

    /// Judges the drafts, once `target` has its distributions.
    fn verify(
        &self,
        plan: &mut Plan,
        slice: &Slice,
        placed: &Placed,
        target: &Pass<'_>,
        params: Params,
        ranges: [Range; Binding::COUNT],
    ) {
        let Self { inputs, .. } = self;
        let residuals = Range::covering(Resource::Residuals, 0, slice.needs.residual_bytes(inputs));
        plan.residual_bytes = plan.residual_bytes.max(residuals.size);
        let mut pass_over = |jobs: std::ops::Range<usize>, logits: Range, loader: Loader| {
            let params = Params { first_job: jobs.start as u32, ..params };
            Pass::new(plan, &placed.jobs[jobs], params, ranges, Some(loader)).with(Binding::Logits, logits)
        };
        let draft_rows = inputs.draft_rows.zip(slice.needs.draft_logits(inputs));
        let draft =
            draft_rows.map(|(rows, range)| pass_over(placed.first_draft..placed.first_redraw, range, rows.loader()));
        let redraw =
            pass_over(placed.first_redraw..placed.jobs.len(), residuals, Loader { dtype: Dtype::F32, aligned: true });

        if let Some(draft) = draft.as_ref().filter(|_| !inputs.draft_rows_are_probabilities) {
            draft.sample(plan);
        }
        let models = || draft.iter().chain([target]);
        for model in models() {
            model.invocation_per_job(plan, Kernel::Propose);
        }
        target.invocation_per_job(plan, Kernel::Accept);
        for model in models() {
            model.with(Binding::Output, residuals).dispatch(
                plan,
                Kernel::Residual,
                [model.tiles(), slice.needs.redraws as u32],
            );
        }
        redraw.sample(plan);
        target.invocation_per_job(plan, Kernel::Settle);
    }
}
