use super::{Sequences, wgpu};
use crate::plan::{DeviceLimits, Inputs, Resource, Rows, TokenLayout, Words};
use crate::{Error, Layout, Lent, Output, Request};

/// A buffer, and a byte offset in it.
type Place<'a> = (&'a wgpu::Buffer, u64);

/// Requests, and the buffers that they refer to. Each buffer needs the `STORAGE` usage, and only
/// the one for tokens or an output is written. Byte offsets must be multiples of 4.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    requests: &'a [Request],
    lent: &'a [Lent<'a>],
    token_layout: Option<(u32, u32)>,
    logits: (&'a wgpu::Buffer, Layout),
    destination: Option<Place<'a>>,
    output: Option<Output>,
    fallback_token: u32,
    masks: Option<(Place<'a>, u32)>,
    sequences: Option<&'a Sequences>,
    draft_rows: Option<(&'a wgpu::Buffer, Layout)>,
    draft_rows_are_probabilities: bool,
    draft_tokens: Option<Place<'a>>,
    scored_tokens: Option<Place<'a>>,
}

impl<'a> Batch<'a> {
    /// Requests on the rows that `layout` finds in `logits`.
    pub fn new(logits: &'a wgpu::Buffer, layout: Layout, requests: &'a [Request]) -> Self {
        Self {
            requests,
            lent: &[],
            token_layout: None,
            logits: (logits, layout),
            destination: None,
            output: None,
            fallback_token: 0,
            masks: None,
            sequences: None,
            draft_rows: None,
            draft_rows_are_probabilities: false,
            draft_tokens: None,
            scored_tokens: None,
        }
    }

    /// Writes the tokens here and not to the sampler's own buffer: one `u32` for each request, in
    /// order or at its `slot`. They may share a buffer with the logits, at the cost of one small dispatch.
    ///
    /// If any request has a [`Draft`](crate::Draft), these are each request's last token, and two
    /// more arrays follow: how many tokens each request emitted, and the tokens themselves, in
    /// rows one longer than the longest draft, padded with the fallback token.
    #[must_use]
    pub fn tokens(self, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        Self { destination: Some((buffer, offset)), output: None, ..self }
    }

    /// Fixes the layout of the tokens, whatever a step holds: the three arrays that
    /// [`tokens`](Self::tokens) describes, each with this many slots, and runs of `most_drafts + 1`.
    /// A slot that no request of the batch has is left as it was.
    #[must_use]
    pub fn token_layout(self, slots: u32, most_drafts: u32) -> Self {
        Self { token_layout: Some((slots, most_drafts)), ..self }
    }

    /// Lists for the requests, one entry for each.
    #[must_use]
    pub fn lent(self, lent: &'a [Lent<'a>]) -> Self {
        Self { lent, ..self }
    }

    /// Writes an intermediate step in place of tokens, to a buffer other than the logits'.
    /// Nothing is drawn and no sequence grows; a readback gives each status and kept count.
    #[must_use]
    pub fn output(self, output: Output, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        Self { destination: Some((buffer, offset)), output: Some(output), ..self }
    }

    /// What a request without a token writes, so that the next embedding look-up is safe. The
    /// default is 0.
    #[must_use]
    pub fn fallback_token(self, fallback_token: u32) -> Self {
        Self { fallback_token, ..self }
    }

    /// The masks that [`Mask::Row`](crate::Mask::Row) names, one after another.
    #[must_use]
    pub fn masks(self, buffer: &'a wgpu::Buffer, offset: u64, words_per_mask: u32) -> Self {
        Self { masks: Some(((buffer, offset), words_per_mask)), ..self }
    }

    /// The pool that holds the requests' sequences.
    #[must_use]
    pub fn sequences(self, sequences: &'a Sequences) -> Self {
        Self { sequences: Some(sequences), ..self }
    }

    /// The draft model's logits. Each row passes through the same stages as the target's.
    #[must_use]
    pub fn draft_logits(self, buffer: &'a wgpu::Buffer, layout: Layout) -> Self {
        Self { draft_rows: Some((buffer, layout)), draft_rows_are_probabilities: false, ..self }
    }

    /// In place of draft logits, the distributions that the drafts were drawn from.
    #[must_use]
    pub fn draft_probabilities(self, buffer: &'a wgpu::Buffer, layout: Layout) -> Self {
        Self { draft_rows: Some((buffer, layout)), draft_rows_are_probabilities: true, ..self }
    }

    /// The `u32`s that [`Draft::in_buffer`](crate::Draft::in_buffer) indexes.
    #[must_use]
    pub fn draft_tokens(self, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        Self { draft_tokens: Some((buffer, offset)), ..self }
    }

    /// The `u32`s that [`Scored::in_buffer`](crate::Scored::in_buffer) indexes.
    #[must_use]
    pub fn scored_tokens(self, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        Self { scored_tokens: Some((buffer, offset)), ..self }
    }

    /// How many bytes the batch writes: its tokens or, after [`output`](Self::output), that output.
    /// For an output, [`Output::values_per_request`] gives the size before there is a buffer.
    pub fn written_bytes(&self) -> u64 {
        TokenLayout::new(self.requests, self.output, self.token_layout)
            .words(self.output, self.logits.1.vocab)
            .saturating_mul(4)
    }

    /// The indices of the requests that an [`Error::StaleSequence`] is about.
    pub fn stale_requests(&self) -> Vec<usize> {
        let is_stale = |request: &Request| {
            request.sequence.zip(self.sequences).is_some_and(|(own, pool)| pool.slots.validate(own).is_err())
        };
        (0..self.requests.len()).filter(|&index| is_stale(&self.requests[index])).collect()
    }

    pub(super) fn pool(&self) -> Option<&'a Sequences> {
        self.sequences
    }

    /// The caller's buffer for `resource`, if there is one.
    pub(super) fn buffer(&self, resource: Resource) -> Option<&'a wgpu::Buffer> {
        match resource {
            Resource::Logits => Some(self.logits.0),
            Resource::DraftRows => Some(self.draft_rows?.0),
            Resource::Masks => Some(self.masks?.0.0),
            Resource::DraftTokens => Some(self.draft_tokens?.0),
            Resource::ScoredTokens => Some(self.scored_tokens?.0),
            Resource::Output => Some(self.destination?.0),
            Resource::Sequences => Some(&self.sequences?.buffer),
            Resource::Upload | Resource::Scratch | Resource::Results => None,
        }
    }

    pub(super) fn destination_offset(&self) -> u64 {
        self.destination.map_or(0, |(_, offset)| offset)
    }

    pub(super) fn inputs(&self, limits: DeviceLimits) -> Result<Inputs<'a>, Error> {
        for (resource, buffer) in [
            (Resource::Logits, "logits"),
            (Resource::DraftRows, "draft rows"),
            (Resource::Masks, "masks"),
            (Resource::DraftTokens, "draft tokens"),
            (Resource::ScoredTokens, "scored tokens"),
            (Resource::Output, if self.output.is_some() { "output" } else { "tokens" }),
        ] {
            if self.buffer(resource).is_some_and(|found| !found.usage().contains(wgpu::BufferUsages::STORAGE)) {
                return Err(Error::MissingUsage { buffer });
            }
        }
        let rows = |(buffer, layout): (&wgpu::Buffer, Layout)| Rows {
            layout,
            buffer_size: buffer.size(),
            alignment: limits.alignment,
        };
        let words =
            |(buffer, offset): Place<'_>| Words { offset, buffer_size: buffer.size(), alignment: limits.alignment };
        Ok(Inputs {
            lent: self.lent,
            fixed_token_layout: self.token_layout,
            masks: self.masks.map(|(place, width)| (words(place), width)),
            draft_rows: self.draft_rows.map(rows),
            draft_rows_are_probabilities: self.draft_rows_are_probabilities,
            draft_tokens: self.draft_tokens.map(words),
            scored_tokens: self.scored_tokens.map(words),
            sequences: self.sequences.map(|sequences| &sequences.slots),
            output: self.output,
            destination: self.destination.map(words),
            destination_holds_logits: self.buffer(Resource::Output) == Some(self.logits.0),
            destination_holds_scored: self.scored_tokens.is_some()
                && self.buffer(Resource::Output) == self.buffer(Resource::ScoredTokens),
            fallback_token: self.fallback_token,
            ..Inputs::new(self.requests, rows(self.logits), limits)
        })
    }
}
