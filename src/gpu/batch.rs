use super::{Roster, Sequences, wgpu};
use crate::plan::{DeviceLimits, Inputs, Resource, Rows, Words};
use crate::{Error, Layout, Lent, Output, Request};

/// Requests, and the buffers that they refer to. Each buffer needs the `STORAGE` usage, and only
/// those for tokens and an output are written. Byte offsets must be multiples of 4.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    inputs: Inputs<'a>,
    /// By [`Resource`].
    pub(super) buffers: [Option<&'a wgpu::Buffer>; Resource::COUNT],
    pool: Option<&'a Sequences>,
    pub(super) roster: Option<&'a Roster>,
}

fn rows(buffer: &wgpu::Buffer, layout: Layout) -> Rows {
    Rows { layout, buffer_size: buffer.size() }
}

fn words(buffer: &wgpu::Buffer, offset: u64) -> Words {
    Words { offset, buffer_size: buffer.size() }
}

impl<'a> Batch<'a> {
    /// Requests on the rows that `layout` finds in `logits`.
    pub fn new(logits: &'a wgpu::Buffer, layout: Layout, requests: &'a [Request]) -> Self {
        let inputs = Inputs::new(requests, rows(logits, layout));
        Self { inputs, buffers: [None; Resource::COUNT], pool: None, roster: None }.with(Resource::Logits, logits)
    }

    /// The same, for requests that keep their plan from step to step.
    pub fn of_roster(logits: &'a wgpu::Buffer, layout: Layout, roster: &'a Roster) -> Self {
        Self { roster: Some(roster), ..Self::new(logits, layout, roster.requests()) }
    }

    fn with(mut self, resource: Resource, buffer: &'a wgpu::Buffer) -> Self {
        self.buffers[resource as usize] = Some(buffer);
        self
    }

    /// Writes the tokens here and not to the sampler's own buffer: one `u32` for each request, in
    /// order or at its `slot`. They may share a buffer with the logits, at the cost of one small dispatch.
    ///
    /// If any request has a [`Draft`](crate::Draft), these are each request's last token, and two
    /// more arrays follow: how many tokens each request emitted, and the tokens themselves, in
    /// rows one longer than the longest draft, padded with the fallback token.
    ///
    /// A search has a slot for each beam. With a search or a tree in the batch, a last array gives the row of
    /// logits that each of those tokens was drawn from. It is padded with the slot's own row.
    #[must_use]
    pub fn tokens(mut self, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        self.inputs.tokens = Some(words(buffer, offset));
        self.with(Resource::Tokens, buffer)
    }

    /// Fixes the layout of the tokens, whatever a step holds: the three arrays that
    /// [`tokens`](Self::tokens) describes, each with this many slots, and runs of `most_drafts + 1`.
    /// A slot that no request of the batch has is left as it was.
    #[must_use]
    pub fn token_layout(mut self, slots: u32, most_drafts: u32) -> Self {
        self.inputs.fixed_token_layout = Some((slots, most_drafts));
        self
    }

    /// Lists for the requests, one entry for each.
    #[must_use]
    pub fn lent(mut self, lent: &'a [Lent<'a>]) -> Self {
        self.inputs.lent = lent;
        self
    }

    /// Writes an intermediate result to a buffer other than the logits'. No request may have drafts.
    ///
    /// Unless the batch also names a buffer for [`tokens`](Self::tokens), nothing is drawn and no
    /// sequence grows. A readback then gives each status and kept count, and any logprobs and scores.
    /// Tokens, logprobs or scores beside an output take a second read of the logits.
    #[must_use]
    pub fn output(mut self, output: Output, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        self.inputs.output = Some((output, words(buffer, offset)));
        self.with(Resource::Output, buffer)
    }

    /// What a request without a token writes, so that the next embedding look-up is safe. The
    /// default is 0.
    #[must_use]
    pub fn fallback_token(mut self, fallback_token: u32) -> Self {
        self.inputs.fallback_token = fallback_token;
        self
    }

    /// The masks that [`Mask::Row`](crate::Mask::Row) names, one after another.
    #[must_use]
    pub fn masks(mut self, buffer: &'a wgpu::Buffer, offset: u64, words_per_mask: u32) -> Self {
        self.inputs.masks = Some((words(buffer, offset), words_per_mask));
        self.with(Resource::Masks, buffer)
    }

    /// The pool that holds the requests' sequences.
    #[must_use]
    pub fn sequences(mut self, sequences: &'a Sequences) -> Self {
        (self.pool, self.inputs.sequences) = (Some(sequences), Some(&sequences.slots));
        self
    }

    /// The draft model's logits. Each row passes through the same stages as the target's.
    #[must_use]
    pub fn draft_logits(mut self, buffer: &'a wgpu::Buffer, layout: Layout) -> Self {
        (self.inputs.draft_rows, self.inputs.draft_rows_are_probabilities) = (Some(rows(buffer, layout)), false);
        self.with(Resource::DraftRows, buffer)
    }

    /// In place of draft logits, the distributions that the drafts were drawn from.
    #[must_use]
    pub fn draft_probabilities(mut self, buffer: &'a wgpu::Buffer, layout: Layout) -> Self {
        (self.inputs.draft_rows, self.inputs.draft_rows_are_probabilities) = (Some(rows(buffer, layout)), true);
        self.with(Resource::DraftRows, buffer)
    }

    /// The `u32`s that [`Draft::in_buffer`](crate::Draft::in_buffer) indexes.
    #[must_use]
    pub fn draft_tokens(mut self, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        self.inputs.draft_tokens = Some(words(buffer, offset));
        self.with(Resource::DraftTokens, buffer)
    }

    /// The `u32`s that [`Scored::in_buffer`](crate::Scored::in_buffer) indexes.
    #[must_use]
    pub fn scored_tokens(mut self, buffer: &'a wgpu::Buffer, offset: u64) -> Self {
        self.inputs.scored_tokens = Some(words(buffer, offset));
        self.with(Resource::ScoredTokens, buffer)
    }

    /// How many bytes the batch writes: its [`output`](Self::output) or, with none, its tokens.
    /// For an output, [`Output::values_per_request`] gives the size before there is a buffer.
    pub fn written_bytes(&self) -> u64 {
        self.inputs.written_words().saturating_mul(4)
    }

    /// The indices of the requests that an [`Error::StaleSequence`] is about.
    pub fn stale_requests(&self) -> Vec<usize> {
        self.inputs.stale_requests()
    }

    pub(super) fn pool(&self) -> Option<&'a Sequences> {
        self.pool
    }

    /// The caller's buffer for `resource`, if there is one.
    fn buffer(&self, resource: Resource) -> Option<&'a wgpu::Buffer> {
        self.buffers[resource as usize]
    }

    /// Where its tokens go or, with none, its output.
    pub(super) fn destination(&self) -> Option<(&'a wgpu::Buffer, u64)> {
        let tokens = self.buffer(Resource::Tokens).zip(self.inputs.tokens);
        let output = self.buffer(Resource::Output).zip(self.inputs.output.map(|(_, place)| place));
        tokens.or(output).map(|(buffer, place)| (buffer, place.offset))
    }

    pub(super) fn inputs(&self, limits: DeviceLimits) -> Result<Inputs<'a>, Error> {
        use Resource::*;
        for (resource, buffer) in [
            (Logits, "logits"),
            (DraftRows, "draft rows"),
            (Masks, "masks"),
            (DraftTokens, "draft tokens"),
            (ScoredTokens, "scored tokens"),
            (Tokens, "tokens"),
            (Output, "output"),
        ] {
            if self.buffer(resource).is_some_and(|found| !found.usage().contains(wgpu::BufferUsages::STORAGE)) {
                return Err(Error::MissingUsage { buffer });
            }
        }
        let are_one = |a: Resource, b: Resource| self.buffer(a).is_some() && self.buffer(a) == self.buffer(b);
        Ok(Inputs {
            limits,
            tokens_share_buffer: are_one(Tokens, Logits) || are_one(Tokens, ScoredTokens),
            output_holds_logits: are_one(Output, Logits),
            ..self.inputs
        })
    }
}
