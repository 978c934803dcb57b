//! A batch as planning sees it, with sizes in place of buffers, and the checks on it as a whole.

use super::sequences::Slots;
use super::{Range, Resource, TokenLayout};
use crate::api::error::{at_most, must_fit};
use crate::api::uniform::Uniforms;
use crate::api::validate::Rules;
use crate::api::{Lists, Marks, MaskPart};
use crate::kernels::Loader;
use crate::kernels::records::{List, MaskPlace};
use crate::limits::{MAX_REQUESTS, MAX_SORTED};
use crate::stages::{Loan, LongList};
use crate::{Error, Layout, Lent, Output, Request};

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(rename_all = "camelCase"))]
pub struct Rows {
    pub layout: Layout,
    pub buffer_size: u64,
}

impl Rows {
    pub fn loader(&self) -> Loader {
        Loader { dtype: self.layout.dtype, aligned: self.layout.is_aligned_in(self.buffer_size) }
    }

    /// What must be bound to read the rows from `first` to `last`.
    pub fn range(&self, resource: Resource, (first, last): (u32, u32), alignment: u64) -> Range {
        let element = self.layout.dtype.size();
        let unit = if self.loader().aligned { 4 * element } else { 4 };
        Range::covering(
            resource,
            self.layout.row_start(first) * element,
            self.layout.row_end_byte(last, unit),
            alignment,
        )
    }

    /// The row's first element, counted from the start of `range`.
    pub fn start_in(&self, range: Range, row: u32) -> u32 {
        (self.layout.row_start(row) - range.offset / self.layout.dtype.size()) as u32
    }

    /// The elements from one row's start to a later one's.
    pub fn between(&self, first: u32, row: u32) -> u32 {
        (u64::from(row - first) * self.layout.row_stride) as u32
    }
}

/// 32-bit words of one of the caller's buffers, from a byte offset on.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(rename_all = "camelCase"))]
pub struct Words {
    pub offset: u64,
    pub buffer_size: u64,
}

impl Words {
    /// The first word, counted from the start of its binding.
    pub fn first_word(self, alignment: u64) -> u32 {
        (self.offset % alignment / 4) as u32
    }

    pub fn range(self, resource: Resource, count: u64, alignment: u64) -> Range {
        Range::covering(resource, self.offset, self.offset + 4 * count, alignment)
    }

    pub fn must_hold(self, buffer: &'static str, count: u64) -> Result<(), Error> {
        if !self.offset.is_multiple_of(4) {
            return Err(Error::argument(
                "a buffer's offset",
                format!("{} for the {buffer}", self.offset),
                "a multiple of 4",
            ));
        }
        must_fit(buffer, self.offset.saturating_add(count.saturating_mul(4)), self.buffer_size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeviceLimits {
    pub binding_bytes: u64,
    /// Of a binding's offset, in bytes.
    pub alignment: u64,
    pub workgroups: u32,
    /// About as many invocations as it takes to keep the device busy.
    pub busy_invocations: u32,
}

impl Default for DeviceLimits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl DeviceLimits {
    /// WebGPU's, on a large GPU.
    pub const DEFAULT: Self =
        Self { binding_bytes: 128 << 20, alignment: 256, workgroups: 65_535, busy_invocations: 1 << 18 };

    pub fn new(binding_bytes: u64, alignment: u32, workgroups: u32, is_software: bool) -> Self {
        Self {
            // Kernels index a binding by 16-bit elements in a u32.
            binding_bytes: binding_bytes.min(1 << 31),
            // The loaders want a binding to start on a quad.
            alignment: u64::from(alignment).max(16),
            workgroups,
            busy_invocations: if is_software { 1 << 11 } else { Self::DEFAULT.busy_invocations },
        }
    }
}

/// The one description of a batch: `Batch` fills it in, and JavaScript sends it as JSON.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "bridge", derive(serde::Deserialize), serde(rename_all = "camelCase"))]
pub struct Inputs<'a> {
    #[cfg_attr(feature = "bridge", serde(skip))]
    pub requests: &'a [Request],
    /// Empty, or one for each request.
    #[cfg_attr(feature = "bridge", serde(skip))]
    pub lent: &'a [Lent<'a>],
    #[cfg_attr(feature = "bridge", serde(skip))]
    pub sequences: Option<&'a Slots>,
    #[cfg_attr(feature = "bridge", serde(skip))]
    pub limits: DeviceLimits,
    /// It gives logprobs and scores, but stores no token and changes no sequence.
    #[cfg_attr(feature = "bridge", serde(skip))]
    pub only_reports: bool,
    pub logits: Rows,
    /// With the words in each mask.
    pub masks: Option<(Words, u32)>,
    pub draft_rows: Option<Rows>,
    pub draft_rows_are_probabilities: bool,
    pub draft_tokens: Option<Words>,
    pub scored_tokens: Option<Words>,
    /// Unless they go to the sampler's own buffer or, beside an output, nowhere.
    pub tokens: Option<Words>,
    /// The slots and the most drafts, if the batch gives them.
    pub fixed_token_layout: Option<(u32, u32)>,
    pub fallback_token: u32,
    pub output: Option<(Output, Words)>,
    /// The tokens share a buffer with the logits or the scored tokens, so they must be written last.
    /// WebGPU forbids a dispatch to read and write one buffer, even at different offsets.
    pub tokens_share_buffer: bool,
    pub output_holds_logits: bool,
}

/// The words that the requests reach in the caller's buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reaches {
    pub masks: u64,
    pub draft_tokens: u64,
    pub scored_tokens: u64,
    /// Of its output or its tokens, and how those are laid out.
    pub written: u64,
    pub tokens: TokenLayout,
}

impl<'a> Inputs<'a> {
    /// A batch that names no buffer but its logits.
    pub fn new(requests: &'a [Request], logits: Rows) -> Self {
        Self {
            requests,
            lent: &[],
            sequences: None,
            limits: DeviceLimits::DEFAULT,
            only_reports: false,
            logits,
            masks: None,
            draft_rows: None,
            draft_rows_are_probabilities: false,
            draft_tokens: None,
            scored_tokens: None,
            tokens: None,
            fixed_token_layout: None,
            fallback_token: 0,
            output: None,
            tokens_share_buffer: false,
            output_holds_logits: false,
        }
    }

    /// An output may need other filters than a draw does, so a batch that asks for both runs as two.
    /// A part with an output gives nothing else, and the first part's records lead the results.
    pub fn parts(&self) -> impl Iterator<Item = Self> + use<'a> {
        let drawing = Self { output: None, ..*self };
        let reports = |request: &Request| request.top_logprobs.is_some() || request.score.is_some();
        let (first, second) = match (self.output, self.tokens) {
            (Some(_), Some(_)) => (drawing, Some(*self)),
            (Some(_), None) if self.requests.iter().any(reports) => {
                (*self, Some(Self { only_reports: true, ..drawing }))
            }
            _ => (*self, None),
        };
        std::iter::once(first).chain(second)
    }

    /// Whether one of its parts gives tokens.
    pub fn draws(&self) -> bool {
        self.output.is_none() || self.tokens.is_some()
    }

    pub fn gives_tokens(&self) -> bool {
        self.output.is_none() && !self.only_reports
    }

    pub fn output_kind(&self) -> Option<Output> {
        self.output.map(|(kind, _)| kind)
    }

    /// How many the kernels list. With no token to report on, the likeliest stands in.
    pub fn top_logprobs(&self, request: &Request) -> Option<u32> {
        request.top_logprobs.filter(|_| self.output.is_none()).map(|count| count.max(self.only_reports.into()))
    }

    pub fn token_layout(&self) -> TokenLayout {
        TokenLayout::new(self.requests, self.output_kind(), self.fixed_token_layout)
    }

    /// The words of its output or, with none, of its tokens.
    pub fn written_words(&self) -> u64 {
        self.token_layout().words(self.output_kind(), self.logits.layout.vocab)
    }

    /// Counts a step on each sequence that the batch draws on. Call it once the batch is sure to be recorded.
    pub fn count_steps(&self) {
        let Some(slots) = self.sequences.filter(|_| self.draws()) else { return };
        for request in self.requests.iter().filter(|request| !request.is_drafter()) {
            request.sequence.inspect(|&sequence| slots.count_draw(sequence, request.steps_spanned()));
        }
    }

    pub fn lists(&self, index: usize) -> Lists<'a> {
        self.lent.get(index).copied().unwrap_or_default().over(&self.requests[index])
    }

    pub fn lent_words(&self, loan: &Loan) -> &'a [u32] {
        let lists = self.lists(loan.request);
        let whole = match loan.list {
            LongList::Prompt => lists.prompt,
            LongList::Output => lists.output,
            LongList::Mask(position, nth) => match self.masks_at(loan.request, position).nth(nth) {
                Some(MaskPart::Words(words)) => words,
                _ => unreachable!("only words are lent"),
            },
        };
        &whole[loan.words.clone()]
    }

    pub fn masks_at(&self, index: usize, position: u32) -> impl Iterator<Item = MaskPart<'a>> + use<'a> {
        self.requests[index].masks_at(position).chain(self.lists(index).lent_mask.map(MaskPart::Words))
    }

    pub fn mask_row(&self, row: u32) -> MaskPlace {
        let (masks, width) = self.masks.expect("validated");
        let words = List { at: masks.first_word(self.limits.alignment) + row * width, count: width };
        MaskPlace { words, is_in_buffer: 1 }
    }

    pub fn uniforms(&self, index: usize) -> Uniforms<'a> {
        let request = &self.requests[index];
        match request.sequence.zip(self.sequences) {
            Some((sequence, slots)) => request.uniforms_after(slots.steps_taken(sequence), slots.taken_back(sequence)),
            None => request.uniforms_after(self.lists(index).output.len() as u64, 0),
        }
    }

    pub fn stale_requests(&self) -> Vec<usize> {
        let is_stale = |request: &Request| {
            request.pooled().zip(self.sequences).is_some_and(|(own, pool)| pool.validate(own).is_err())
        };
        (0..self.requests.len()).filter(|&index| is_stale(&self.requests[index])).collect()
    }

    pub fn validate_sequences(&self) -> Result<(), Error> {
        let Some(slots) = self.sequences else { return Ok(()) };
        self.requests.iter().filter_map(Request::pooled).try_for_each(|sequence| slots.validate(sequence))
    }

    /// What is wrong with it, whatever its requests.
    pub fn validate_arguments(&self) -> Result<(), Error> {
        let vocab = self.logits.layout.vocab;
        self.logits.layout.validate("logits", self.logits.buffer_size)?;
        at_most("the number of requests", self.requests.len() as u64, MAX_REQUESTS.into())?;
        if self.fallback_token >= vocab {
            return Err(Error::argument(
                "the fallback token",
                self.fallback_token,
                format!("below the vocabulary, {vocab}"),
            ));
        }
        if let Some(draft) = self.draft_rows {
            draft.layout.validate("draft rows", draft.buffer_size)?;
            if draft.layout.vocab != vocab {
                return Err(Error::argument(
                    "the draft's vocabulary",
                    draft.layout.vocab,
                    format!("the target's, {vocab}"),
                ));
            }
        }
        if let Some(Output::SortedTopK(k)) = self.output_kind() {
            at_most("the sorted top k", k.into(), MAX_SORTED.into())?;
            if k == 0 {
                return Err(Error::argument("the sorted top k", 0, "at least 1"));
            }
        }
        if self.output_holds_logits {
            return Err(Error::argument(
                "the output buffer",
                "the logits' own",
                "another, since one dispatch uses both",
            ));
        }

        if !self.lent.is_empty() && self.lent.len() != self.requests.len() {
            return Err(Error::argument(
                "the number of lent lists",
                self.lent.len(),
                format!("that of the requests, {}", self.requests.len()),
            ));
        }
        Ok(())
    }

    /// `firsts` is empty, or gives each request the first that is alike. `marks` is only memory to work in.
    pub fn validate(&self, firsts: &[u32], marks: &mut Marks) -> Result<Reaches, Error> {
        self.validate_arguments()?;
        let Layout { vocab, rows, .. } = self.logits.layout;
        let mut reaches = Reaches::default();
        let extended = marks.cleared();
        for (index, request) in self.requests.iter().enumerate() {
            let rules = Rules(index);
            match firsts.get(index) {
                Some(&first) if first as usize != index => rules.uniform(request.uniform)?,
                _ => rules.request_with(request, self.lists(index), vocab, self.gives_tokens())?,
            }
            for (field, first) in [("row", request.row), ("guidance_row", request.guidance_row.unwrap_or(request.row))]
            {
                let last = u64::from(first) + u64::from(request.more_rows());
                rules.require(last < rows.into(), field, last, format_args!("below {rows}, the number of rows"))?;
            }
            self.validate_sources(rules, request, &mut reaches)?;
            let is_named = request.beams == 0 || request.search.is_some();
            rules.require(is_named, "search", "missing", "given beside beams: call `create_search` on a pool")?;
            if let Some(sequence) = request.pooled() {
                let field = if request.search.is_some() { "search" } else { "sequence" };
                rules.require(self.sequences.is_some(), field, "given", "absent unless the batch names its pool")?;
                self.sequences.map_or(Ok(()), |slots| slots.validate(sequence))?;
                let once = !self.gives_tokens() || extended.insert(sequence.slot);
                rules.require(once, field, "an earlier request's too", "extended only once in a batch")?;
            }
        }
        reaches.tokens = self.token_layout();
        if self.gives_tokens() {
            reaches.tokens.validate(self.requests, marks.cleared())?;
        }
        reaches.written = reaches.tokens.words(self.output_kind(), vocab);
        self.validate_buffers(reaches).map(|()| reaches)
    }

    /// Each must hold what the requests reach.
    pub fn validate_buffers(&self, reaches: Reaches) -> Result<(), Error> {
        for (name, words, count) in [
            ("masks", self.masks.map(|(masks, _)| masks), reaches.masks),
            ("draft tokens", self.draft_tokens, reaches.draft_tokens),
            ("scored tokens", self.scored_tokens, reaches.scored_tokens),
        ] {
            if let Some(words) = words {
                words.must_hold(name, count)?;
                at_most(
                    "bytes of masks, draft tokens or scored tokens",
                    4 * (count + u64::from(words.first_word(self.limits.alignment))),
                    self.limits.binding_bytes,
                )?;
            }
        }
        if let Some((_, place)) = self.output {
            place.must_hold("output", reaches.written)?;
        } else if self.gives_tokens() {
            self.tokens.map_or(Ok(()), |place| place.must_hold("tokens", reaches.written))?;
            at_most("bytes of tokens", 4 * reaches.written + self.limits.alignment, self.limits.binding_bytes)?;
        }
        Ok(())
    }

    /// The batch must name each buffer that the request refers to.
    fn validate_sources(&self, rules: Rules, request: &Request, reaches: &mut Reaches) -> Result<(), Error> {
        let drafts = request.draft_count();
        for mask in (0..=request.more_rows()).flat_map(|position| request.masks_at(position)) {
            if let MaskPart::Row(row) = mask {
                let width = self.masks.map_or(0, |(_, width)| width);
                rules.require(
                    width > 0,
                    "mask",
                    format_args!("row {row}"),
                    "on the host unless the batch has masks of a word or more",
                )?;
                reaches.masks = reaches.masks.max((u64::from(row) + 1) * u64::from(width));
            }
        }
        let scored = request.score.as_ref().map_or(0, |scored| scored.0.buffer_words());
        let has_buffer = scored == 0 || self.scored_tokens.is_some();
        rules.require(has_buffer, "score", "in a buffer", "on the host unless the batch has scored tokens")?;
        reaches.scored_tokens = reaches.scored_tokens.max(scored);

        let Some(draft) = request.draft.as_ref().filter(|_| drafts > 0) else { return Ok(()) };
        let has_buffer = draft.tokens.buffer_words() == 0 || self.draft_tokens.is_some();
        rules.require(has_buffer, "draft", "in a buffer", "on the host unless the batch has draft tokens")?;
        reaches.draft_tokens = reaches.draft_tokens.max(draft.tokens.buffer_words());
        let draft_rows = self.draft_rows.map_or(0, |rows| rows.layout.rows);
        let Some(last) = draft.row.map(|row| u64::from(row) + u64::from(drafts) - 1) else { return Ok(()) };
        rules.require(
            last < draft_rows.into(),
            "draft",
            format_args!("on row {last}"),
            format_args!("below {draft_rows}, the number of rows"),
        )
    }
}
