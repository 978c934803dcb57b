use half::{bf16, f16};

use super::Sequences;
use super::passes::Row;
use crate::api::error::must_fit;
use crate::api::{MaskPart, TokenIds};
use crate::plan::{DeviceLimits, Inputs, Rows, Words};
use crate::{Dtype, Error, Layout, Lent, Output, Request};

/// A slice has none of a binding's limits.
pub const NO_LIMITS: DeviceLimits = DeviceLimits { binding_bytes: u64::MAX, ..DeviceLimits::DEFAULT };

/// The type of a slice of logits: `f32`, [`half`]'s `f16` or `bf16`, or `u16` for the bits of either.
pub trait Logit: sealed::Logit {}

mod sealed {
    use crate::Dtype;

    pub trait Logit: bytemuck::Pod {
        /// What a layout may say of it.
        const DTYPES: &[Dtype];
    }
}

macro_rules! logits {
    ($($type:ty: $($dtype:ident)|*),*) => {$(
        impl Logit for $type {}

        impl sealed::Logit for $type {
            const DTYPES: &[Dtype] = &[$(Dtype::$dtype),*];
        }
    )*};
}

logits!(f32: F32, f16: F16, bf16: Bf16, u16: F16 | Bf16);

pub fn dtype_of<T: Logit>() -> Result<Dtype, Error> {
    match T::DTYPES {
        &[dtype] => Ok(dtype),
        _ => {
            Err(Error::argument("the logits' type", "u16", "f32, f16 or bf16, since no layout says what the bits are"))
        }
    }
}

/// Rows in a slice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice<'a> {
    bytes: &'a [u8],
    dtypes: &'static [Dtype],
    layout: Layout,
}

impl<'a> Slice<'a> {
    fn new<T: Logit>(values: &'a [T], layout: Layout) -> Self {
        Self { bytes: bytemuck::cast_slice(values), dtypes: T::DTYPES, layout }
    }

    /// The checks that are shared with the GPU count in whole words.
    fn rows(self) -> Rows {
        Rows { layout: self.layout, buffer_size: self.bytes.len().next_multiple_of(4) as u64 }
    }

    fn validate(self, name: &'static str) -> Result<(), Error> {
        if !self.dtypes.contains(&self.layout.dtype) {
            let own = Vec::from_iter(self.dtypes.iter().map(Dtype::to_string)).join(" or ");
            return Err(Error::argument("the layout's type", self.layout.dtype, format!("that of the {name}, {own}")));
        }
        let end = self.layout.rows.checked_sub(1).map_or(0, |last| self.layout.row_end_byte(last, 1));
        must_fit(name, end, self.bytes.len() as u64)
    }

    pub fn row(self, row: u32) -> Row<'a> {
        let Layout { dtype, vocab, .. } = self.layout;
        let size = dtype.size() as usize;
        let bytes = &self.bytes[self.layout.row_start(row) as usize * size..][..vocab as usize * size];
        match dtype {
            Dtype::F32 => Row::F32(bytemuck::cast_slice(bytes)),
            Dtype::F16 => Row::F16(bytemuck::cast_slice(bytes)),
            Dtype::Bf16 => Row::Bf16(bytemuck::cast_slice(bytes)),
        }
    }
}

/// Requests, and the slices that they refer to.
#[derive(Debug)]
pub struct Batch<'a> {
    pub(super) sources: Sources<'a>,
    pub(super) tokens: Option<&'a mut [u32]>,
    pub(super) output: &'a mut [f32],
}

/// What a batch only reads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sources<'a> {
    pub inputs: Inputs<'a>,
    pub logits: Slice<'a>,
    pub draft_rows: Option<Slice<'a>>,
    pub pool: Option<&'a Sequences>,
    masks: &'a [u32],
    pub draft_tokens: &'a [u32],
    pub scored_tokens: &'a [u32],
}

fn words<T>(slice: &[T]) -> Words {
    Words { offset: 0, buffer_size: size_of_val(slice) as u64 }
}

impl<'a> Batch<'a> {
    /// Requests on the rows that `layout` finds in `logits`.
    pub fn new<T: Logit>(logits: &'a [T], layout: Layout, requests: &'a [Request]) -> Self {
        let logits = Slice::new(logits, layout);
        let inputs = Inputs { limits: NO_LIMITS, ..Inputs::new(requests, logits.rows()) };
        let (masks, draft_tokens, scored_tokens) = Default::default();
        let sources = Sources { inputs, logits, draft_rows: None, pool: None, masks, draft_tokens, scored_tokens };
        Self { sources, tokens: None, output: &mut [] }
    }

    /// Also writes the tokens here: one for each request, in order or at its `slot`.
    ///
    /// If any request has a [`Draft`](crate::Draft), these are each request's last token, and two
    /// more arrays follow: how many tokens each request emitted, and the tokens themselves, in
    /// rows one longer than the longest draft, padded with the fallback token.
    ///
    /// A search has a slot for each beam. With a search or a tree in the batch, a last array gives the row of
    /// logits that each of those tokens was drawn from. It is padded with the slot's own row.
    #[must_use]
    pub fn tokens(mut self, tokens: &'a mut [u32]) -> Self {
        self.sources.inputs.tokens = Some(words(tokens));
        Self { tokens: Some(tokens), ..self }
    }

    /// Fixes the layout of the tokens, whatever a step holds: the three arrays that
    /// [`tokens`](Self::tokens) describes, each with this many slots, and runs of `most_drafts + 1`.
    #[must_use]
    pub fn token_layout(mut self, slots: u32, most_drafts: u32) -> Self {
        self.sources.inputs.fixed_token_layout = Some((slots, most_drafts));
        self
    }

    /// What a request without a token writes. The default is 0.
    #[must_use]
    pub fn fallback_token(mut self, fallback_token: u32) -> Self {
        self.sources.inputs.fallback_token = fallback_token;
        self
    }

    /// Lists for the requests, one entry for each.
    #[must_use]
    pub fn lent(mut self, lent: &'a [Lent<'a>]) -> Self {
        self.sources.inputs.lent = lent;
        self
    }

    /// Writes an intermediate result. No request may have drafts. [`sorted_top_k`] reads an [`Output::SortedTopK`].
    ///
    /// Unless the batch also [`draws`](Self::draws) or names a slice for [`tokens`](Self::tokens), nothing is drawn and no
    /// sequence grows. The samples then give each status and kept count, and any logprobs and scores.
    #[must_use]
    pub fn output(mut self, output: Output, values: &'a mut [f32]) -> Self {
        self.sources.inputs.output = Some((output, words(values)));
        Self { output: values, ..self }
    }

    /// Draws beside an [`output`](Self::output), with the tokens in the samples alone.
    #[must_use]
    pub fn draws(mut self) -> Self {
        self.sources.inputs.tokens.get_or_insert(Words { offset: 0, buffer_size: u64::MAX });
        self
    }

    /// The masks that [`Mask::Row`](crate::Mask::Row) names, one after another.
    #[must_use]
    pub fn masks(mut self, masks: &'a [u32], words_per_mask: u32) -> Self {
        (self.sources.masks, self.sources.inputs.masks) = (masks, Some((words(masks), words_per_mask)));
        self
    }

    /// The pool that holds the requests' sequences.
    #[must_use]
    pub fn sequences(mut self, sequences: &'a Sequences) -> Self {
        (self.sources.pool, self.sources.inputs.sequences) = (Some(sequences), Some(&sequences.slots));
        self
    }

    /// The draft model's logits. Each row passes through the same stages as the target's.
    #[must_use]
    pub fn draft_logits<T: Logit>(self, logits: &'a [T], layout: Layout) -> Self {
        self.draft_rows(Slice::new(logits, layout), false)
    }

    /// In place of draft logits, the distributions that the drafts were drawn from.
    #[must_use]
    pub fn draft_probabilities<T: Logit>(self, probabilities: &'a [T], layout: Layout) -> Self {
        self.draft_rows(Slice::new(probabilities, layout), true)
    }

    fn draft_rows(mut self, rows: Slice<'a>, are_probabilities: bool) -> Self {
        (self.sources.draft_rows, self.sources.inputs.draft_rows) = (Some(rows), Some(rows.rows()));
        self.sources.inputs.draft_rows_are_probabilities = are_probabilities;
        self
    }

    /// The ids that [`Draft::in_buffer`](crate::Draft::in_buffer) indexes.
    #[must_use]
    pub fn draft_tokens(mut self, tokens: &'a [u32]) -> Self {
        (self.sources.draft_tokens, self.sources.inputs.draft_tokens) = (tokens, Some(words(tokens)));
        self
    }

    /// The ids that [`Scored::in_buffer`](crate::Scored::in_buffer) indexes.
    #[must_use]
    pub fn scored_tokens(mut self, tokens: &'a [u32]) -> Self {
        (self.sources.scored_tokens, self.sources.inputs.scored_tokens) = (tokens, Some(words(tokens)));
        self
    }

    /// How many bytes the batch writes: its [`output`](Self::output) or, with none, its tokens.
    pub fn written_bytes(&self) -> u64 {
        self.sources.inputs.written_words().saturating_mul(4)
    }

    /// The indices of the requests that an [`Error::StaleSequence`] is about.
    pub fn stale_requests(&self) -> Vec<usize> {
        self.sources.inputs.stale_requests()
    }
}

/// Each request's `k` logits and their ids, among the values of an [`Output::SortedTopK`].
///
/// # Panics
///
/// If `k` is zero.
pub fn sorted_top_k(values: &[f32], k: u32) -> impl Iterator<Item = (&[f32], &[u32])> {
    let halves = values.chunks_exact(2 * k as usize).map(move |own| own.split_at(k as usize));
    halves.map(|(logits, ids)| (logits, bytemuck::cast_slice(ids)))
}

impl<'a> Sources<'a> {
    /// What only a slice can get wrong.
    pub fn validate_slices(&self) -> Result<(), Error> {
        self.logits.validate("logits")?;
        self.draft_rows.map_or(Ok(()), |rows| rows.validate("draft rows"))
    }

    pub fn mask_words(&self, part: MaskPart<'a>) -> &'a [u32] {
        match (part, self.inputs.masks) {
            (MaskPart::Words(words), _) => words,
            (MaskPart::Row(row), masks) => {
                let width = masks.map_or(0, |(_, width)| width as usize);
                &self.masks[row as usize * width..][..width]
            }
        }
    }
}

impl TokenIds {
    pub(super) fn get(&self, nth: u32, buffer: &[u32]) -> u32 {
        match *self {
            Self::Host(ref tokens) => tokens[nth as usize],
            Self::Buffer { first, stride, .. } => buffer[first as usize + nth as usize * stride as usize],
        }
    }
}
