//! The rules that a request must meet, whatever then runs it.

use std::fmt::Display;

use super::limits::*;
use super::{Error, Lent, Lists, Request, Scored, Stage, TokenIds};

/// Checks values on behalf of the request with this index.
#[derive(Clone, Copy)]
pub(crate) struct Rules(pub usize);

impl Rules {
    #[inline]
    pub fn require(
        self,
        holds: bool,
        field: &'static str,
        value: impl Display,
        expected: impl Display,
    ) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.invalid(field, &value, &expected)) }
    }

    #[cold]
    fn invalid(self, field: &'static str, value: &dyn Display, expected: &dyn Display) -> Error {
        Error::InvalidRequest { request: self.0, field, value: value.to_string(), expected: expected.to_string() }
    }

    #[inline]
    fn length(self, field: &'static str, length: usize, limit: u32) -> Result<(), Error> {
        self.require(length <= limit as usize, field, format_args!("{length} long"), format_args!("at most {limit}"))
    }

    #[inline]
    pub(super) fn tokens(
        self,
        field: &'static str,
        tokens: impl Iterator<Item = u32>,
        vocab: u32,
    ) -> Result<(), Error> {
        let highest = tokens.max().unwrap_or(0);
        self.require(
            highest < vocab,
            field,
            format_args!("given token {highest}"),
            format_args!("below the vocabulary, {vocab}"),
        )
    }

    #[inline]
    fn uniforms(self, field: &'static str, listed: &[f64], count: u32, unseeded: bool) -> Result<(), Error> {
        const SEEDED: &str = "given when there is no seed: call `seed` or `rng` on the request";
        // A draft has other lists too.
        let which = if field == "draft" { " in its uniforms" } else { "" };
        self.require(!(listed.is_empty() && unseeded && count > 0), field, format_args!("missing{which}"), SEEDED)?;
        let complete = listed.is_empty() || listed.len() == count as usize;
        self.require(complete, field, format_args!("{} long{which}", listed.len()), format_args!("{count} long"))?;
        listed.iter().try_for_each(|u| {
            self.require((0.0..1.0).contains(u), field, format_args!("{u}{which}"), "at least 0 and below 1")
        })
    }

    /// All that is left to check of a request that is alike with a valid one.
    pub fn uniform(self, uniform: Option<f64>) -> Result<(), Error> {
        uniform.map_or(Ok(()), |u| self.uniforms("uniform", &[u], 1, false))
    }

    /// `draws` is false when only the distribution is wanted, which needs no draw's uniform.
    pub fn request(self, request: &Request, vocab: u32, draws: bool) -> Result<(), Error> {
        self.request_with(request, Lent::default().over(request), vocab, draws)
    }

    pub fn request_with(self, request: &Request, lists: Lists<'_>, vocab: u32, draws: bool) -> Result<(), Error> {
        request.check_ranges(self, vocab)?;
        let has_one_kind = !(request.final_logprobs && request.edited_logprobs);
        self.require(has_one_kind, "edited_logprobs", "set", "unset beside final_logprobs")?;
        let temperature = request.logprobs_temperature;
        let is_used = temperature == 1.0 || request.edited_logprobs;
        self.require(is_used, "logprobs_temperature", temperature, "1 without edited_logprobs")?;
        self.order(request, vocab)?;
        self.edits(request, lists, vocab)?;
        self.matches(request, vocab)?;
        self.guidance(request)?;
        self.timestamps(request)?;
        self.positions(request, vocab)?;
        self.thinking(request, vocab)?;
        self.state(request)?;
        self.scores(request, vocab)?;

        let drafts = request.draft_count();
        let unseeded = request.seed.is_none() && !request.is_greedy() && !request.only_scores() && request.beams == 0;
        self.length("draft", drafts as usize, MAX_DRAFTS)?;
        self.tree(request)?;
        self.search(request, lists, draws)?;
        self.uniforms("uniform", request.uniform.as_slice(), 1, unseeded && draws)?;
        let xtc_first = request
            .order
            .iter()
            .flatten()
            .take_while(|&&stage| stage != Stage::Temperature)
            .any(|&stage| stage == Stage::Xtc);
        let needs_coin = request.tosses() && (unseeded || (xtc_first && request.seed.is_none() && request.is_greedy()));
        self.uniforms("xtc_uniforms", &request.xtc_uniforms, drafts + 1, needs_coin)?;
        if let Some(draft) = &request.draft {
            self.require(draws, "draft", "given", "absent beside an output")?;
            self.uniforms("draft", &draft.uniforms, drafts, unseeded)?;
            let masks = draft.masks.len();
            let complete = masks == 0 || masks == drafts as usize + 1;
            self.require(complete, "draft", format_args!("given {masks} masks"), format_args!("given {}", drafts + 1))?;
            if let TokenIds::Host(tokens) = &draft.tokens {
                self.tokens("draft", tokens.iter().copied(), vocab)?;
            }
        }
        Ok(())
    }

    /// `checked` picks the ids of an entry that must be in the vocabulary.
    fn patterns<'a>(
        self,
        field: &'static str,
        mut entries: impl ExactSizeIterator<Item = &'a Vec<u32>>,
        (limit, vocab): (u32, u32),
        checked: fn(&[u32]) -> &[u32],
    ) -> Result<(), Error> {
        let count = entries.len();
        self.require(
            count <= limit as usize,
            field,
            format_args!("{count} entries long"),
            format_args!("at most {limit}"),
        )?;
        entries.try_for_each(|ids| {
            let fits = (1..=MAX_PATTERN_LENGTH as usize).contains(&ids.len());
            self.require(
                fits,
                field,
                format_args!("given an entry of {} ids", ids.len()),
                format_args!("of entries with 1 to {MAX_PATTERN_LENGTH}"),
            )?;
            self.tokens(field, checked(ids).iter().copied(), vocab)
        })
    }

    /// The rules that match the end of the history.
    fn matches(self, request: &Request, vocab: u32) -> Result<(), Error> {
        let last: fn(&[u32]) -> &[u32] = |ids| &ids[ids.len() - 1..];
        self.patterns("sequence_bias", request.sequence_bias.iter().map(|(ids, _)| ids), (MAX_PATTERNS, vocab), last)?;
        for &(_, bias) in &request.sequence_bias {
            self.require(bias < f32::INFINITY, "sequence_bias", bias, "finite or -inf")?;
        }
        self.patterns("bad_words_ids", request.bad_words_ids.iter(), (MAX_PATTERNS, vocab), last)?;
        self.patterns("stop_sequences", request.stop_sequences.iter(), (MAX_STOP_SEQUENCES, vocab), |ids| ids)
    }

    fn given_with<T, U>(
        self,
        (field, own): (&'static str, Option<T>),
        (other, theirs): (&str, Option<U>),
    ) -> Result<(), Error> {
        self.require(own.is_some() || theirs.is_none(), field, "missing", format_args!("given beside {other}"))
    }

    fn guidance(self, request: &Request) -> Result<(), Error> {
        let (row, scale) = (("guidance_row", request.guidance_row), ("guidance_scale", request.guidance_scale));
        self.given_with(row, scale)?;
        self.given_with(scale, row)
    }

    fn timestamps(self, request: &Request) -> Result<(), Error> {
        let (begin, eot) = (("timestamp_begin", request.timestamp_begin), ("timestamp_eot", request.timestamp_eot));
        self.given_with(begin, eot)?;
        self.given_with(eot, begin)?;
        self.given_with(begin, ("max_initial_timestamp", request.max_initial_timestamp))?;
        let Some((begin, eot)) = request.timestamp_begin.zip(request.timestamp_eot) else { return Ok(()) };
        self.require(eot < begin, "timestamp_eot", eot, format_args!("below timestamp_begin, {begin}"))
    }

    fn positions(self, request: &Request, vocab: u32) -> Result<(), Error> {
        for (field, entries) in [("forced_tokens", &request.forced_tokens), ("banned_tokens", &request.banned_tokens)] {
            self.length(field, entries.len(), MAX_POSITIONS)?;
            for (nth, (position, tokens)) in entries.iter().enumerate() {
                let is_new = entries[..nth].iter().all(|(earlier, _)| earlier != position);
                self.require(is_new, field, format_args!("given position {position} twice"), "given each once")?;
                self.some_tokens(field, tokens, MAX_TOKENS_AT_POSITION)?;
                self.tokens(field, tokens.iter().copied(), vocab)?;
            }
        }
        Ok(())
    }

    fn some_tokens(self, field: &'static str, tokens: &[u32], most: u32) -> Result<(), Error> {
        let fits = (1..=most as usize).contains(&tokens.len());
        self.require(fits, field, format_args!("given {} ids", tokens.len()), format_args!("given 1 to {most}"))
    }

    fn thinking(self, request: &Request, vocab: u32) -> Result<(), Error> {
        if request.thinking_budget.is_some() {
            self.some_tokens("thinking_start", &request.thinking_start, MAX_PATTERN_LENGTH)?;
            self.some_tokens("thinking_end", &request.thinking_end, MAX_PATTERN_LENGTH)?;
        }
        self.tokens("thinking_end", request.thinking_end.iter().copied(), vocab)
    }

    /// The samplers that carry a state from draw to draw.
    fn state(self, request: &Request) -> Result<(), Error> {
        if !request.carries_state() {
            return self.require(request.state.is_none(), "state", "given", "absent without mirostat or adaptive-p");
        }
        let field = if request.adaptive_target.is_some() { "adaptive_target" } else { "mirostat_tau" };
        let has_both = request.adaptive_target.is_some() && request.mirostat_tau.is_some();
        self.require(!has_both, field, "given", "absent beside mirostat_tau")?;
        // Each position's state would rest on the target's verdict on the one before.
        let speculates = request.draft_count() > 0 || request.drafting.is_some();
        self.require(!speculates, field, "given", "absent in speculative decoding, which could not be exact")?;
        let ranks_differ = request.adaptive_target.is_some() && request.final_logprobs;
        self.require(!ranks_differ, "final_logprobs", "set", "unset beside adaptive_target")?;

        let state = request.first_state();
        let is_possible = state.mu().is_none_or(|mu| mu.abs() <= 1e18)
            && state
                .sum_and_weight()
                .is_none_or(|(sum, weight)| (1.0..=1e3).contains(&weight) && (0.0..=1e3).contains(&sum));
        self.require(is_possible, "state", format_args!("{:?}", state.0), "as a sample reported it")
    }

    fn scores(self, request: &Request, vocab: u32) -> Result<(), Error> {
        let Some(Scored(tokens)) = &request.score else { return Ok(()) };
        self.length("score", tokens.count() as usize, MAX_SCORED)?;
        self.require(request.draft_count() == 0, "score", "given", "absent beside drafts")?;
        match tokens {
            TokenIds::Host(tokens) => self.tokens("score", tokens.iter().copied(), vocab),
            TokenIds::Buffer { .. } => Ok(()),
        }
    }

    fn order(self, request: &Request, vocab: u32) -> Result<(), Error> {
        let Some(order) = &request.order else { return Ok(()) };
        self.require(!request.temperature_last, "temperature_last", "set", "unset beside an order")?;
        for stage in Stage::ALL {
            let times = order.iter().filter(|&listed| listed == stage).count();
            self.require(times <= 1, "order", format_args!("listing {stage} {times} times"), "listing it once")?;
            let left_out = times == 0 && stage.is_on(request, vocab);
            self.require(!left_out, "order", format_args!("without {stage}"), "listing each stage that is on")?;
        }
        Ok(())
    }

    fn edits(self, request: &Request, lists: Lists<'_>, vocab: u32) -> Result<(), Error> {
        let history = lists.prompt.len() + lists.output.len();
        let field = if lists.prompt.len() >= lists.output.len() { "prompt" } else { "output" };
        self.require(
            history <= MAX_HISTORY as usize,
            field,
            format_args!("part of a history of {history} tokens"),
            format_args!("part of at most {MAX_HISTORY}"),
        )?;
        let one_history = history == 0 || request.sequence.is_none();
        self.require(one_history, field, "given", "absent beside a sequence")?;
        self.length("stop_tokens", request.stop_tokens.len(), MAX_STOP_TOKENS)?;
        self.length("early_bans", request.early_bans.len(), MAX_STOP_TOKENS)?;
        self.tokens("early_bans", request.early_bans.iter().copied(), vocab)?;
        self.tokens("output", lists.output.iter().copied(), vocab)?;
        self.tokens("stop_tokens", request.stop_tokens.iter().copied(), vocab)?;

        self.tokens("logit_bias", lists.logit_bias.iter().map(|&(token, _)| token), vocab)?;
        for (token, bias) in lists.logit_bias {
            self.require(
                *bias < f32::INFINITY,
                "logit_bias",
                format_args!("{bias} for token {token}"),
                "finite or -inf",
            )?;
        }
        let twice = repeated_token(lists.logit_bias, vocab);
        self.require(
            twice.is_none(),
            "logit_bias",
            format_args!("given twice for token {}", twice.unwrap_or(0)),
            "given once",
        )
    }
}

/// It allocates nothing, since the CPU back end promises that of a step.
fn repeated_token(biases: &[(u32, f32)], vocab: u32) -> Option<u32> {
    const SPAN: u32 = 1 << 15;
    let tokens = || biases.iter().map(|&(token, _)| token);
    if tokens().is_sorted_by(|a, b| a < b) {
        return None;
    }
    (0..vocab.div_ceil(SPAN)).find_map(|span| {
        let mut seen = [0u32; SPAN as usize / 32];
        tokens().filter(|token| token / SPAN == span).find(|token| {
            let (word, bit) = (&mut seen[(token % SPAN / 32) as usize], 1 << (token % 32));
            std::mem::replace(word, *word | bit) & bit != 0
        })
    })
}

impl Request {
    /// Checks the request against a vocabulary without a GPU, as a server would on admitting it.
    /// The error calls it request 0.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidRequest`] names the first field that is wrong. The vocabulary itself may be zero
    /// or too large.
    pub fn validate(&self, vocab: u32) -> Result<(), Error> {
        Rules(0).request(self, crate::api::layout::validate_vocab(vocab as usize)?, true)
    }
}
