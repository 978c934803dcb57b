//! What is new at each step of a plan: the uniforms, the stamp, and where the caller's buffers are bound.

use super::inputs::Reaches;
use super::slices::Extent;
use super::{DeviceLimits, Inputs, Planner, Range, Resource, Rows, Words};
use crate::api::{Error, Layout, Output};
use crate::kernels::Binding;
use crate::kernels::records::{Params, Uniforms};
use crate::stages::below_one;

/// All of a batch that its plan rests on, but for its requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    limits: DeviceLimits,
    pool: Option<u64>,
    /// With no offsets.
    layouts: [Option<Layout>; 2],
    /// Where the masks, draft tokens and scored tokens start in their bindings.
    first_words: [Option<u32>; 3],
    mask_words: Option<u32>,
    fixed_token_layout: Option<(u32, u32)>,
    fallback_token: u32,
    output: Option<Output>,
    switches: [bool; 4],
}

impl Shape {
    pub fn of(inputs: &Inputs<'_>) -> Self {
        let lists = [inputs.masks.map(|(masks, _)| masks), inputs.draft_tokens, inputs.scored_tokens];
        Self {
            limits: inputs.limits,
            pool: inputs.sequences.map(|slots| slots.pool()),
            layouts: [Some(inputs.logits), inputs.draft_rows].map(|rows| Some(rows?.layout.offset(0))),
            first_words: lists.map(|list| Some(list?.first_word(inputs.limits.alignment))),
            mask_words: inputs.masks.map(|(_, words)| words),
            fixed_token_layout: inputs.fixed_token_layout,
            fallback_token: inputs.fallback_token,
            output: inputs.output_kind(),
            switches: [
                inputs.tokens.is_some(),
                inputs.tokens_share_buffer,
                inputs.draft_rows_are_probabilities,
                inputs.lent.is_empty(),
            ],
        }
    }
}

/// Whether XTC applies at one position of a request. It changes the job's actions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coin {
    request: usize,
    position: u32,
    applies: bool,
}

impl Coin {
    fn toss(inputs: &Inputs<'_>, request: usize, position: u32) -> Self {
        Self { request, position, applies: inputs.uniforms(request).at(position).xtc_applies(position) }
    }
}

/// `firsts` gives each request the first that is alike.
pub fn coins_of(inputs: &Inputs<'_>, firsts: &[u32]) -> impl Iterator<Item = Coin> {
    let tossing = (0..firsts.len()).filter(|&index| inputs.requests[firsts[index] as usize].tosses());
    tossing.flat_map(move |index| (0..=inputs.requests[index].more_rows()).map(move |at| Coin::toss(inputs, index, at)))
}

/// A slice of the plan.
#[derive(Debug)]
pub struct Scheduled {
    pub part: usize,
    pub extent: Extent,
    pub groups: std::ops::Range<usize>,
}

impl Scheduled {
    /// What it binds of one of the caller's buffers.
    fn range_in(&self, resource: Resource, inputs: &Inputs<'_>, reaches: Reaches) -> Option<Range> {
        let alignment = inputs.limits.alignment;
        let words = |place: Option<Words>, count: u64| Some(place?.range(resource, count, alignment));
        match resource {
            Resource::Logits => Some(self.extent.logits(inputs)),
            Resource::DraftRows => self.extent.draft_logits(inputs),
            Resource::Output => {
                self.extent.output_bytes(inputs).map(|(start, end)| Range::covering(resource, start, end, alignment))
            }
            Resource::Tokens => words(inputs.tokens.or(Some(Words { offset: 0, buffer_size: 0 })), reaches.written),
            Resource::Masks => words(inputs.masks.map(|(masks, _)| masks), reaches.masks),
            Resource::DraftTokens => words(inputs.draft_tokens, reaches.draft_tokens),
            Resource::ScoredTokens => words(inputs.scored_tokens, reaches.scored_tokens),
            Resource::Upload | Resource::StepUpload | Resource::Scratch | Resource::Results | Resource::Sequences => {
                None
            }
        }
    }

    /// Says where in those ranges its rows and its output start.
    fn locate(&self, params: &mut Params, inputs: &Inputs<'_>) {
        let (Self { extent, .. }, alignment) = (self, inputs.limits.alignment);
        params.logits_at = inputs.logits.start_in(extent.logits(inputs), extent.rows.0);
        if let Some(((rows, range), (first, _))) =
            inputs.draft_rows.zip(extent.draft_logits(inputs)).zip(extent.draft_rows)
        {
            params.draft_rows_at = rows.start_in(range, first);
        }
        let start = extent.output_bytes(inputs).map(|(start, _)| start).or(inputs.tokens.map(|tokens| tokens.offset));
        params.output_at = (start.unwrap_or(0) % alignment / 4) as u32;
    }
}

impl Planner {
    /// Whether the plan serves for this step too. Its requests must be those that were planned, but for their
    /// steps and their uniforms.
    pub fn serves(&self, inputs: &Inputs<'_>) -> Result<bool, Error> {
        if self.shape != Some(Shape::of(inputs)) || !inputs.lent.is_empty() {
            return Ok(false);
        }
        inputs.validate_arguments()?;
        inputs.validate_sequences()?;
        for (nth, part) in inputs.parts().enumerate() {
            part.validate_buffers(self.reaches[nth])?;
            // At another offset, a slice may no longer fit one binding.
            if self.scheduled.iter().any(|slice| slice.part == nth && slice.extent.check(&part).is_err()) {
                return Ok(false);
            }
        }
        Ok(self.coins.iter().all(|&coin| Coin::toss(inputs, coin.request, coin.position) == coin))
    }

    /// Makes the plan that of one step.
    pub fn fill_in(&mut self, inputs: &Inputs<'_>, stamp: u32) {
        self.fill_in_uniforms(inputs);
        let plan = &mut self.plan;
        for (nth, part) in inputs.parts().enumerate() {
            for slice in self.scheduled.iter().filter(|slice| slice.part == nth) {
                for group in &mut plan.groups[slice.groups.clone()] {
                    for &binding in group.family.bindings() {
                        let range = &mut group.ranges[binding as usize];
                        *range = slice.range_in(range.resource, &part, self.reaches[nth]).unwrap_or(*range);
                    }
                    let at = group.ranges[Binding::Params as usize].offset as usize / 4;
                    let params =
                        &mut bytemuck::cast_slice_mut(&mut plan.step_upload[at..][..size_of::<Params>() / 4])[0];
                    slice.locate(params, &part);
                    params.stamp = stamp;
                }
            }
        }
        // Another offset may take another loader.
        for dispatch in &mut plan.dispatches {
            let reads_drafts =
                plan.groups[dispatch.group].ranges[Binding::Logits as usize].resource == Resource::DraftRows;
            let rows: Rows = inputs.draft_rows.filter(|_| reads_drafts).unwrap_or(inputs.logits);
            dispatch.variant = dispatch.variant.with_loader(rows.loader());
        }
    }

    fn fill_in_uniforms(&mut self, inputs: &Inputs<'_>) {
        let (records, _) = self.plan.step_upload.as_chunks_mut::<{ size_of::<Uniforms>() / 4 }>();
        let mut records = records.iter_mut();
        for (index, request) in inputs.requests.iter().enumerate() {
            let (uniforms, drafts) = (inputs.uniforms(index), request.draft_count());
            for (position, record) in (0..=request.more_rows()).zip(&mut records) {
                let mut own = Uniforms { draw: below_one(uniforms.at(position).draw()), ..Uniforms::default() };
                if position < drafts {
                    own.accept = below_one(uniforms.accept(position));
                    own.redraft = uniforms.redraft(position).map_or(0.0, below_one);
                }
                *record = bytemuck::cast(own);
            }
        }
    }
}
