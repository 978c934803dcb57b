//! The one declaration of a request's fields. Their checks, keys, flags and TypeScript types follow from it.

use super::fields::{Class, Field, Range, Traits, request};
use super::limits::{MAX_BEAMS, MAX_DRAFTS, MAX_REPEAT_LENGTH, MAX_TOP_LOGPROBS};
use super::validate::Rules;
use super::{
    Breakers, Draft, EarlyStopping, Error, Feature, LogprobsOf, Mask, SamplerState, Scored, Search, Sequence, Stage,
};

// The first paragraph of a field's documentation is also its flag's help, and its comment in TypeScript.
request! {
/// One token to draw: a row, its parameters and its randomness.
///
/// The fields stand in the order in which they apply by default, and all start out off.
/// Unless it is greedy, a request needs a [`uniform`](Self::uniform()), a [`seed`](Self::seed())
/// or an [`rng`](Self::rng).
///
/// ```
/// use logit_sampler::Request;
///
/// let mut request = Request::new(0).temperature(0.7).top_k(50).top_p(0.9).seed(42);
/// request.output.push(464); // the token that it drew, so the next draw is a fresh one
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The row of logits. Several requests may name one row.
    #[field(Place, range = Range::Row, varies = true)]
    pub row: u32 = 0,
    /// Where in the token buffer its token goes, if not at its own index in the batch. No two
    /// requests of a batch may have one slot. An `Output` is always in batch order.
    #[field(Place, varies = true, has_key = false)]
    pub slot: Option<u32> = None,

    /// The unconditional row u of the same logits. Before every edit, the request's own row c becomes
    /// u + `guidance_scale` × (c − u). With drafts, both rows move on together.
    #[field(Edit, range = Range::Row, feature = Feature::Guidance, step = "guidance", varies = true)]
    pub guidance_row: Option<u32> = None,
    /// Any finite value, given together with `guidance_row`. One is off.
    #[field(Edit, range = Range::FINITE, step = "guidance")]
    pub guidance_scale: Option<f32> = None,
    /// The tokens that are allowed. A lent mask, and that of a draft's position or a beam, can only ban more.
    #[field(Edit, feature = Feature::Edits, step = "allowed", varies = true, has_key = false)]
    pub mask: Option<Mask> = None,
    /// (token, value) pairs to add to the logits. Negative infinity bans the token.
    #[field(Edit, feature = Feature::Edits, step = "logit_bias")]
    pub logit_bias: Vec<(u32, f32)> = Vec::new(),
    /// (ids, value) pairs. If the history ends with all but the last id, the value is added to that
    /// last token. Entries add up, and a single id always applies.
    #[field(Edit, feature = Feature::Repeats, step = "sequence_bias")]
    pub sequence_bias: Vec<(Vec<u32>, f32)> = Vec::new(),
    /// As `sequence_bias`, but the last id is banned.
    #[field(Edit, feature = Feature::Repeats, step = "bad_words_ids")]
    pub bad_words_ids: Vec<Vec<u32>> = Vec::new(),
    /// For each distinct token of the history, divides a positive logit and multiplies any other.
    #[field(Edit, range = Range::Positive(f32::MAX), feature = Feature::Edits, step = "repetition_penalty")]
    pub repetition_penalty: f32 = 1.0,
    /// Subtracted from a logit once for each time that its token was output.
    #[field(Edit, range = Range::FINITE, feature = Feature::Edits, step = "frequency_penalty")]
    pub frequency_penalty: f32 = 0.0,
    /// Subtracted from a logit if its token was output at all.
    #[field(Edit, range = Range::FINITE, feature = Feature::Edits, step = "presence_penalty")]
    pub presence_penalty: f32 = 0.0,
    /// The repetition penalty sees only the output, as in SGLang.
    #[field(Edit)]
    pub repetition_skips_prompt: bool = false,
    /// The frequency and presence penalties count the prompt too, as in llama.cpp.
    #[field(Edit)]
    pub frequency_counts_prompt: bool = false,
    /// The repetition penalty comes after those two, as in SGLang.
    #[field(Edit)]
    pub repetition_last: bool = false,
    /// `logit_bias` comes after the three penalties, as in SGLang.
    #[field(Edit)]
    pub bias_last: bool = false,
    /// Limits the penalties to this many of the latest tokens of prompt and output.
    #[field(Edit, minus_one_is_off = true)]
    pub penalty_window: Option<u32> = None,
    /// DRY subtracts multiplier × base^(length − allowed) from a token that would extend a
    /// repetition of that length. Zero is off.
    #[field(Edit, range = Range::NOT_NEGATIVE, feature = Feature::Repeats, step = "dry")]
    pub dry_multiplier: f32 = 0.0,
    /// DRY's base, which is at least 1.
    #[field(Edit, range = Range::Between(1.0, f32::MAX))]
    pub dry_base: f32 = 1.75,
    /// The shortest repetition that DRY penalises.
    #[field(Edit, range = Range::Count(MAX_REPEAT_LENGTH))]
    pub dry_allowed_length: u32 = 2,
    /// Limits DRY to this many of the latest tokens of prompt and output.
    #[field(Edit, minus_one_is_off = true)]
    pub dry_window: Option<u32> = None,
    /// No repetition reaches back past one of these.
    #[field(Edit)]
    pub dry_breakers: Option<Breakers> = None,
    /// Bans each token that would complete an n-gram which the history holds. Zero is off.
    #[field(Edit, range = Range::Count(MAX_REPEAT_LENGTH), feature = Feature::Repeats, step = "no_repeat_ngram_size")]
    pub no_repeat_ngram_size: u32 = 0,
    /// (position, tokens) pairs. The tokens are banned while the output is that long.
    #[field(Edit, feature = Feature::Rules, step = "banned_tokens")]
    pub banned_tokens: Vec<(u32, Vec<u32>)> = Vec::new(),
    /// Turns on Whisper's rules for timestamps, which are the ids from this one on.
    #[field(Edit, range = Range::Token, feature = Feature::Rules, step = "timestamps")]
    pub timestamp_begin: Option<u32> = None,
    /// The end of text, given together with `timestamp_begin`. The ids below it are text.
    #[field(Edit, range = Range::Token, step = "timestamps")]
    pub timestamp_eot: Option<u32> = None,
    /// The first token is at most this many ids past `timestamp_begin`.
    #[field(Edit, minus_one_is_off = true, step = "timestamps")]
    pub max_initial_timestamp: Option<u32> = None,
    /// Once this many tokens follow a `thinking_start` that no `thinking_end` has closed, that is forced.
    #[field(Edit, minus_one_is_off = true, feature = Feature::Rules, step = "thinking_budget")]
    pub thinking_budget: Option<u32> = None,
    /// The ids that open a model's thinking, in the prompt or the output.
    #[field(Edit)]
    pub thinking_start: Vec<u32> = Vec::new(),
    /// The ids that close it.
    #[field(Edit, range = Range::Token)]
    pub thinking_end: Vec<u32> = Vec::new(),
    /// (position, tokens) pairs. While the output is that long, the tokens are equally likely and no
    /// other is possible, whatever the row and the edits say.
    #[field(Edit, feature = Feature::Rules, step = "forced_tokens")]
    pub forced_tokens: Vec<(u32, Vec<u32>)> = Vec::new(),
    /// Where several tokens are forced, they keep the model's own logits, as when Whisper picks a language.
    #[field(Edit)]
    pub forced_keep_logits: bool = false,

    /// The order of the temperature and the filters, which must list each of them that is on.
    ///
    /// [`like`](Self::like) sets another engine's.
    #[field(Filter)]
    pub order: Option<Vec<Stage>> = None,
    /// Divides the logits. Zero is greedy: the highest logit, and among equals the lowest id.
    #[field(Filter, range = Range::NOT_NEGATIVE, stage = Stage::Temperature)]
    pub temperature: f32 = 1.0,
    /// Moves the temperature to the end of the default order, so that the filters see 1.
    #[field(Filter)]
    pub temperature_last: bool = false,
    /// Lets the temperature move this far either way: down where one token is certain, and up
    /// where all are alike. Zero is off.
    #[field(Filter, range = Range::NOT_NEGATIVE, feature = Feature::DynamicTemperature, step = "temperature")]
    pub dynatemp_range: f32 = 0.0,
    /// The power of the normalised entropy that moves it.
    #[field(Filter, range = Range::NOT_NEGATIVE)]
    pub dynatemp_exponent: f32 = 1.0,
    /// The entropy is normalised as if there were this many tokens, where that is more than there are.
    #[field(Filter)]
    pub dynatemp_tokens: u32 = 0,
    /// Keeps the logits within this many standard deviations of the highest. Zero is off.
    #[field(Filter, range = Range::NOT_NEGATIVE, minus_one_is_off = true, stage = Stage::TopNSigma)]
    pub top_n_sigma: f32 = 0.0,
    /// Of the 100 likeliest tokens, keeps the most whose terms of the entropy stay within this share of it. Zero is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::TopH)]
    pub top_h: f32 = 0.0,
    /// Keeps this many of the likeliest tokens. Zero is off.
    #[field(Filter, minus_one_is_off = true, stage = Stage::TopK)]
    pub top_k: u32 = 0,
    /// Top-k also keeps every token that equals the k-th, as in transformers and vLLM. So do the
    /// epsilon and eta cutoffs, where only the first token would stay.
    #[field(Filter)]
    pub keep_ties: bool = false,
    /// Keeps the fewest likeliest tokens whose probability reaches this. One is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::TopP)]
    pub top_p: f32 = 1.0,
    /// Keeps the tokens at least this likely, relative to the likeliest. Zero is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::MinP)]
    pub min_p: f32 = 0.0,
    /// Keeps the tokens whose probability reaches this times the square of the highest. Zero is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::TopA)]
    pub top_a: f32 = 0.0,
    /// Keeps the tokens whose surprise is nearest the entropy, up to this probability. One is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::TypicalP)]
    pub typical_p: f32 = 1.0,
    /// Drops the tokens less likely than this, but never the first. Zero is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::EpsilonCutoff)]
    pub epsilon_cutoff: f32 = 0.0,
    /// Drops those under min(eta, sqrt(eta) exp(-entropy)), but never the first. Zero is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::EtaCutoff)]
    pub eta_cutoff: f32 = 0.0,
    /// How often to drop all but the last of the tokens that reach `xtc_threshold`. Zero is off.
    #[field(Filter, range = Range::SHARE, stage = Stage::Xtc)]
    pub xtc_probability: f32 = 0.0,
    /// The probability from which XTC drops tokens.
    #[field(Filter, range = Range::SHARE)]
    pub xtc_threshold: f32 = 0.1,
    /// Top-p, min-p and typical-p keep at least this many of the tokens that reach them, and XTC
    /// does nothing if fewer would remain.
    #[field(Filter, feature = Feature::MinKeep)]
    pub min_keep: u32 = 0,
    /// Turns on mirostat 2, after every other stage, with this target surprise in bits.
    #[field(Filter, range = Range::Positive(1e6), feature = Feature::Mirostat, step = "mirostat")]
    pub mirostat_tau: Option<f32> = None,
    /// How fast mu follows the surprise.
    #[field(Filter, range = Range::Between(0.0, 1e6))]
    pub mirostat_eta: f32 = 0.1,
    /// Keeps the tokens at least 2^-mu likely. It starts at 2 × tau. A mu in `state`, or that of
    /// a sequence which has drawn under mirostat, goes before this.
    #[field(State, range = Range::Between(-1e18, 1e18))]
    pub mirostat_mu: Option<f32> = None,
    /// Turns on adaptive-p in place of the plain draw. It favours the kept tokens whose probability is
    /// near an aim, and moves that so that the drawn tokens' probabilities average this.
    #[field(Filter, range = Range::SHARE, minus_one_is_off = true, feature = Feature::AdaptiveP, step = "adaptive_p")]
    pub adaptive_target: Option<f32> = None,
    /// How much of that average is left after each draw.
    #[field(Filter, range = Range::Between(0.0, 0.99))]
    pub adaptive_decay: f32 = 0.9,

    /// The draw's uniform, in [0, 1).
    ///
    /// It goes before the seed's.
    #[field(Chance, varies = true)]
    pub uniform: Option<f64> = None,
    /// The uniforms that decide whether XTC applies: one, and one more for each draft token.
    #[field(Chance)]
    pub xtc_uniforms: Vec<f64> = Vec::new(),
    /// Makes the draw repeatable.
    ///
    /// It gives every uniform that the request does not list, by [`seeded_uniform`](crate::seeded_uniform).
    #[field(Chance, varies = true)]
    pub seed: Option<u64> = None,
    /// One seed gives independent uniforms in each stream. Give one to each row that shares the seed
    /// in a step, such as an audio model's codebooks or the completions of one prompt.
    #[field(Chance, varies = true)]
    pub stream: u32 = 0,
    /// Your own count of the steps, in place of the history's. One seed gives independent uniforms at each step.
    ///
    /// Unless you give one, a seed moves on by itself. A `sequence` counts a step for each batch that draws on it
    /// and for each token that you give it as output. Without a sequence the count is the length of `output`.
    #[field(Chance, varies = true)]
    pub step: u64 = 0,
    /// Makes a `step` of 0 count as given.
    ///
    /// [`step(0)`](Self::step()) and [`auto_step(false)`](Self::auto_step()) set it.
    #[field(Chance, varies = true)]
    pub fixed_step: bool = false,
    /// Adds the history's count to a given `step`.
    #[field(Chance, varies = true)]
    pub auto_step: bool = false,
    /// How many draws of this step were thrown away, as when a grammar rejects one. Each attempt has uniforms of its own.
    ///
    /// A pool's `take_back` counts them for you.
    #[field(Chance, varies = true)]
    pub attempt: u32 = 0,
    /// Marks this as a draft model's draw for that position, so that it may share its seed and
    /// step with the request that verifies it. It sees the earlier drafts on its sequence, and
    /// its token joins them. Only a read of a fork shows them.
    #[field(Chance, range = Range::Count(MAX_DRAFTS - 1))]
    pub drafting: Option<u32> = None,

    /// The prompt. It may hold ids outside the vocabulary, which no rule changes.
    #[field(State)]
    pub prompt: Vec<u32> = Vec::new(),
    /// Stands for the prompt if that is empty and no pool holds the history, as a decoder's first token does.
    #[field(State)]
    pub start_token: Option<u32> = None,
    /// The tokens generated so far, for the edits and the stop rules.
    #[field(State, range = Range::Token)]
    pub output: Vec<u32> = Vec::new(),
    /// A history in a pool, in place of `prompt` and `output`. The drawn token extends it.
    #[field(State, varies = true, has_key = false)]
    pub sequence: Option<Sequence> = None,
    /// What the last sample or a read of a sequence reported, for mirostat or adaptive-p to go on from.
    /// Once a sequence has drawn under either, its own goes before this.
    #[field(State)]
    pub state: Option<SamplerState> = None,
    /// Drawing one of these finishes the sequence.
    #[field(Stop, range = Range::Token, step = "min_tokens")]
    pub stop_tokens: Vec<u32> = Vec::new(),
    /// So does an output that ends with one of these. The prompt never counts.
    #[field(Stop, range = Range::Token)]
    pub stop_sequences: Vec<Vec<u32>> = Vec::new(),
    /// Until this many tokens have been output, stop sequences are passed over, and stop tokens
    /// are banned unless the mask allows nothing else.
    #[field(Stop, feature = Feature::Edits, step = "min_tokens")]
    pub min_tokens: u32 = 0,
    /// Until then these are banned too, though they stop nothing.
    #[field(Stop, range = Range::Token, step = "min_tokens")]
    pub early_bans: Vec<u32> = Vec::new(),
    /// The sequence finishes once this many tokens have been output.
    #[field(Stop, minus_one_is_off = true)]
    pub max_tokens: Option<u32> = None,

    /// Asks for the drawn token's logprob and rank, and for this many of the top logprobs.
    #[field(Report, range = Range::Count(MAX_TOP_LOGPROBS), feature = Feature::Logprobs)]
    pub top_logprobs: Option<u32> = None,
    /// Takes logprobs from the final distribution, not from the raw logits.
    #[field(Report)]
    pub final_logprobs: bool = false,
    /// Takes them from the logits after every edit, and before the temperature and the filters.
    #[field(Report, feature = Feature::Rules)]
    pub edited_logprobs: bool = false,
    /// The temperature of `edited_logprobs`.
    #[field(Report, range = Range::Positive(f32::MAX))]
    pub logprobs_temperature: f32 = 1.0,
    /// Asks for the logprobs and ranks of these tokens, under the raw logits.
    #[field(Report, feature = Feature::Scores)]
    pub score: Option<Scored> = None,

    /// Tokens to verify before the draw. With n of them, the request reads n + 1 rows from `row` on.
    #[field(Branch, feature = Feature::Speculation, has_key = false)]
    pub draft: Option<Draft> = None,

    /// Searches with this many beams, in place of a draw. The request then has as many rows from `row`
    /// on, and as many slots. It needs `max_tokens`, and can have edits but no filters. Zero is off.
    #[field(Branch, range = Range::Count(MAX_BEAMS), feature = Feature::Search)]
    pub beams: u32 = 0,
    /// The beams and hypotheses so far, in place of a history. A batch needs it beside `beams`.
    #[field(Branch, has_key = false)]
    pub search: Option<Search> = None,
    /// A hypothesis's score is divided by its length to this power.
    #[field(Branch, range = Range::Between(-10.0, 10.0))]
    pub length_penalty: f32 = 1.0,
    /// When a search that has all its hypotheses is done, as in transformers.
    #[field(Branch)]
    pub early_stopping: EarlyStopping = EarlyStopping::Heuristic,
    /// Takes a second log-softmax of each beam's row, after the edits.
    #[field(Branch)]
    pub renormalize: bool = false,
    /// A mask for each beam.
    #[field(Branch, feature = Feature::Edits, has_key = false)]
    pub beam_masks: Vec<Mask> = Vec::new(),
}
}

impl Default for Request {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Request {
    #[inline]
    pub(crate) fn default_ref() -> &'static Self {
        static DEFAULT: Request = Request::new(0);
        &DEFAULT
    }

    /// The likeliest token of `row`.
    pub fn greedy(row: u32) -> Self {
        Self::new(row).temperature(0.0)
    }

    /// Sets [`step`](#structfield.step).
    #[must_use]
    pub const fn step(mut self, step: u64) -> Self {
        (self.step, self.fixed_step) = (step, step == 0);
        self
    }

    /// Sets [`auto_step`](#structfield.auto_step). Without it, the step is then just `step`.
    #[must_use]
    pub const fn auto_step(mut self, auto_step: bool) -> Self {
        (self.auto_step, self.fixed_step) = (auto_step, !auto_step);
        self
    }

    /// Takes a fresh seed from any `rand` generator.
    #[must_use]
    pub fn rng(self, rng: &mut (impl rand::Rng + ?Sized)) -> Self {
        self.seed(rng.next_u64())
    }

    /// Sets `final_logprobs` and `edited_logprobs` together.
    #[must_use]
    pub const fn logprobs_of(self, logits: LogprobsOf) -> Self {
        self.final_logprobs(matches!(logits, LogprobsOf::Final)).edited_logprobs(matches!(logits, LogprobsOf::Edited))
    }

    /// The request for logits that it has edited already, as an [`Output`](super::Output) holds them.
    ///
    /// It has no edits, which would apply twice, and asks for no scores or raw logprobs, which would not be
    /// the model's. `examples/own_processor.rs` shows where those come from.
    #[must_use]
    pub fn after_edits(mut self) -> Self {
        Self::FIELDS.iter().filter(|field| field.traits.class == Class::Edit).for_each(|field| field.reset(&mut self));
        let top_logprobs = self.top_logprobs.filter(|_| self.reported_logits() != LogprobsOf::Raw);
        Self { top_logprobs, score: None, ..self }
    }
}
