use super::{Breakers, Draft, EarlyStopping, Mask, Scored, Search, Sequence, Stage};

/// One token to draw: a row, its parameters and its randomness.
///
/// The fields stand in the order in which they apply by default, and all start out off.
/// Unless it is greedy, a request needs a [`uniform`](Self::uniform()), a [`seed`](Self::seed())
/// or an [`rng`](Self::rng).
///
/// ```
/// use logit_sampler::Request;
///
/// let mut request = Request::new(0).temperature(0.7).top_k(50).top_p(0.9).seed(42).auto_step(true);
/// request.output.push(464); // the token that it drew, so the next draw is a fresh one
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The row of logits. Several requests may name one row.
    pub row: u32,
    /// Where in the token buffer its token goes, if not at its own index in the batch. No two
    /// requests of a batch may have one slot. An [`Output`](super::Output) is always in batch order.
    pub slot: Option<u32>,

    /// The unconditional row u of the same logits. Before every edit, the request's own row c becomes
    /// u + `guidance_scale` × (c − u). With drafts, both rows move on together.
    pub guidance_row: Option<u32>,
    /// Any finite value, given together with `guidance_row`. One is off.
    pub guidance_scale: Option<f32>,
    /// The tokens that are allowed.
    pub mask: Option<Mask>,
    /// (token, value) pairs to add to the logits. Negative infinity bans the token.
    pub logit_bias: Vec<(u32, f32)>,
    /// (ids, value) pairs. If the history ends with all but the last id, the value is added to that
    /// last token. Entries add up, and a single id always applies.
    pub sequence_bias: Vec<(Vec<u32>, f32)>,
    /// As `sequence_bias`, but the last id is banned.
    pub bad_words_ids: Vec<Vec<u32>>,
    /// For each distinct token of the history, divides a positive logit and multiplies any other.
    pub repetition_penalty: f32,
    /// Subtracted from a logit once for each time that its token was output.
    pub frequency_penalty: f32,
    /// Subtracted from a logit if its token was output at all.
    pub presence_penalty: f32,
    /// Limits the penalties to this many of the latest tokens of prompt and output.
    pub penalty_window: Option<u32>,
    /// DRY subtracts multiplier × base^(length − allowed) from a token that would extend a
    /// repetition of that length. Zero is off.
    pub dry_multiplier: f32,
    /// At least 1. The default is 1.75.
    pub dry_base: f32,
    /// The shortest repetition that DRY penalises. The default is 2.
    pub dry_allowed_length: u32,
    /// Limits DRY to this many of the latest tokens of prompt and output.
    pub dry_window: Option<u32>,
    /// No repetition reaches back past one of these.
    pub dry_breakers: Option<Breakers>,
    /// Bans each token that would complete an n-gram which the history holds. Zero is off.
    pub no_repeat_ngram_size: u32,
    /// (position, tokens) pairs. The tokens are banned while the output is that long.
    pub banned_tokens: Vec<(u32, Vec<u32>)>,
    /// Turns on Whisper's rules for timestamps, which are the ids from this one on.
    pub timestamp_begin: Option<u32>,
    /// The end of text, given together with `timestamp_begin`. The ids below it are text.
    pub timestamp_eot: Option<u32>,
    /// The first token is at most this many ids past `timestamp_begin`.
    pub max_initial_timestamp: Option<u32>,
    /// (position, tokens) pairs. While the output is that long, the tokens are equally likely and no
    /// other is possible, whatever the row and the edits say.
    pub forced_tokens: Vec<(u32, Vec<u32>)>,
    /// Once this many tokens follow a `thinking_start` that no `thinking_end` has closed, that is forced.
    pub thinking_budget: Option<u32>,
    /// The ids that open a model's thinking, in the prompt or the output.
    pub thinking_start: Vec<u32>,
    /// The ids that close it.
    pub thinking_end: Vec<u32>,

    /// The order of the temperature and the filters, which must list each of them that is on.
    /// [`like`](Self::like) sets another engine's.
    pub order: Option<Vec<Stage>>,
    /// Divides the logits. Zero is greedy: the highest logit, and among equals the lowest id.
    pub temperature: f32,
    /// Moves the temperature to the end of the default order, so that the filters see 1.
    pub temperature_last: bool,
    /// Lets the temperature move this far either way: down where one token is certain, and up
    /// where all are alike. Zero is off.
    pub dynatemp_range: f32,
    /// The power of the normalised entropy that moves it. The default is 1.
    pub dynatemp_exponent: f32,
    /// Keeps the logits within this many standard deviations of the highest. Zero is off.
    pub top_n_sigma: f32,
    /// Of the 100 likeliest tokens, keeps the most whose terms of the entropy stay within this share of it. Zero is off.
    pub top_h: f32,
    /// Keeps this many of the likeliest tokens. Zero is off.
    pub top_k: u32,
    /// Top-k also keeps every token that equals the k-th, as in transformers and vLLM. So do the
    /// epsilon and eta cutoffs, where only the first token would stay.
    pub keep_ties: bool,
    /// Keeps the fewest likeliest tokens whose probability reaches this. One is off.
    pub top_p: f32,
    /// Keeps the tokens at least this likely, relative to the likeliest. Zero is off.
    pub min_p: f32,
    /// Keeps the tokens whose probability reaches this times the square of the highest. Zero is off.
    pub top_a: f32,
    /// Keeps the tokens whose surprise is nearest the entropy, up to this probability. One is off.
    pub typical_p: f32,
    /// Drops the tokens less likely than this, but never the first. Zero is off.
    pub epsilon_cutoff: f32,
    /// Drops those under min(eta, sqrt(eta) exp(-entropy)), but never the first. Zero is off.
    pub eta_cutoff: f32,
    /// How often to drop all but the last of the tokens that reach `xtc_threshold`. Zero is off.
    pub xtc_probability: f32,
    /// The probability from which XTC drops tokens. The default is 0.1.
    pub xtc_threshold: f32,
    /// Turns on mirostat 2, after every other stage, with this target surprise in bits.
    pub mirostat_tau: Option<f32>,
    /// How fast mu follows the surprise. The default is 0.1.
    pub mirostat_eta: f32,
    /// Keeps the tokens at least 2^-mu likely. The default is 2 × tau. Once a sequence has drawn
    /// under mirostat, its own mu goes before this.
    pub mirostat_mu: Option<f32>,

    /// The draw's uniform, in [0, 1). It goes before the seed's.
    pub uniform: Option<f64>,
    /// The uniforms that decide whether XTC applies: one, and one more for each draft token.
    pub xtc_uniforms: Vec<f64>,
    /// Gives every uniform that the request does not list, by [`seeded_uniform`](crate::seeded_uniform).
    pub seed: Option<u64>,
    /// One seed gives independent uniforms in each stream. Give one to each row that shares the seed
    /// in a step, such as an audio model's codebooks or the completions of one prompt.
    pub stream: u32,
    /// One seed gives independent uniforms at each step, and the same ones until the step changes.
    pub step: u64,
    /// Adds the steps taken so far to `step`, so that you need not count them. A `sequence` counts
    /// one for each batch that draws on it and for each token that you give it as output. Without a
    /// sequence the count is the length of `output`.
    pub auto_step: bool,
    /// Marks this as a draft model's draw for that position, so that it may share its seed and
    /// step with the request that verifies it. It sees the earlier drafts on its sequence, and
    /// its token joins them. Only a read of a fork shows them.
    pub drafting: Option<u32>,

    /// The prompt. It may hold ids outside the vocabulary, which no rule changes.
    pub prompt: Vec<u32>,
    /// The tokens generated so far, for the edits and the stop rules.
    pub output: Vec<u32>,
    /// A history on the GPU, in place of `prompt` and `output`. The drawn token extends it.
    pub sequence: Option<Sequence>,
    /// Drawing one of these finishes the sequence.
    pub stop_tokens: Vec<u32>,
    /// So does an output that ends with one of these. The prompt never counts.
    pub stop_sequences: Vec<Vec<u32>>,
    /// Until this many tokens have been output, stop sequences are passed over, and stop tokens
    /// are banned unless the mask allows nothing else.
    pub min_tokens: u32,
    /// The sequence finishes once this many tokens have been output.
    pub max_tokens: Option<u32>,

    /// Asks for the drawn token's logprob and rank, and for this many of the top logprobs.
    pub top_logprobs: Option<u32>,
    /// Takes logprobs from the final distribution, not from the raw logits.
    pub final_logprobs: bool,
    /// Takes them from the logits after every edit, and before the temperature and the filters.
    pub edited_logprobs: bool,
    /// Asks for the logprobs and ranks of these tokens, under the raw logits.
    pub score: Option<Scored>,

    /// Tokens to verify before the draw. With n of them, the request reads n + 1 rows from `row` on.
    pub draft: Option<Draft>,

    /// Searches with this many beams, in place of a draw. The request then has as many rows from `row`
    /// on, and as many slots. It needs `max_tokens`, and can have edits but no filters. Zero is off.
    pub beams: u32,
    /// The beams and hypotheses so far, in place of a history. A batch needs it beside `beams`.
    pub search: Option<Search>,
    /// A hypothesis's score is divided by its length to this power, which is from -10 to 10.
    pub length_penalty: f32,
    /// When a search that has all its hypotheses is done.
    pub early_stopping: EarlyStopping,
    /// Takes a second log-softmax of each beam's row, after the edits.
    pub renormalize: bool,
    /// A mask for each beam, in place of `mask`.
    pub beam_masks: Vec<Mask>,
}

impl Default for Request {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Request {
    /// A draw from the plain softmax of `row`.
    pub const fn new(row: u32) -> Self {
        Self {
            row,
            slot: None,
            guidance_row: None,
            guidance_scale: None,
            mask: None,
            logit_bias: Vec::new(),
            sequence_bias: Vec::new(),
            bad_words_ids: Vec::new(),
            repetition_penalty: 1.0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            penalty_window: None,
            dry_multiplier: 0.0,
            dry_base: 1.75,
            dry_allowed_length: 2,
            dry_window: None,
            dry_breakers: None,
            no_repeat_ngram_size: 0,
            banned_tokens: Vec::new(),
            timestamp_begin: None,
            timestamp_eot: None,
            max_initial_timestamp: None,
            forced_tokens: Vec::new(),
            thinking_budget: None,
            thinking_start: Vec::new(),
            thinking_end: Vec::new(),
            order: None,
            temperature: 1.0,
            temperature_last: false,
            dynatemp_range: 0.0,
            dynatemp_exponent: 1.0,
            top_n_sigma: 0.0,
            top_h: 0.0,
            top_k: 0,
            keep_ties: false,
            top_p: 1.0,
            min_p: 0.0,
            top_a: 0.0,
            typical_p: 1.0,
            epsilon_cutoff: 0.0,
            eta_cutoff: 0.0,
            xtc_probability: 0.0,
            xtc_threshold: 0.1,
            mirostat_tau: None,
            mirostat_eta: 0.1,
            mirostat_mu: None,
            uniform: None,
            xtc_uniforms: Vec::new(),
            seed: None,
            stream: 0,
            step: 0,
            auto_step: false,
            drafting: None,
            prompt: Vec::new(),
            output: Vec::new(),
            sequence: None,
            stop_tokens: Vec::new(),
            stop_sequences: Vec::new(),
            min_tokens: 0,
            max_tokens: None,
            top_logprobs: None,
            final_logprobs: false,
            edited_logprobs: false,
            score: None,
            draft: None,
            beams: 0,
            search: None,
            length_penalty: 1.0,
            early_stopping: EarlyStopping::Heuristic,
            renormalize: false,
            beam_masks: Vec::new(),
        }
    }

    /// The likeliest token of `row`.
    pub fn greedy(row: u32) -> Self {
        Self::new(row).temperature(0.0)
    }

    /// Takes a fresh seed from any `rand` generator.
    #[must_use]
    pub fn rng(self, rng: &mut (impl rand::Rng + ?Sized)) -> Self {
        self.seed(rng.next_u64())
    }

    /// The request for logits that it has edited already, as an [`Output`](super::Output) holds them.
    ///
    /// It has no guidance, biases, penalties or bans, which would apply twice, and asks for no scores or raw
    /// logprobs, which would not be the model's. `examples/own_processor.rs` shows where those come from.
    #[must_use]
    pub fn after_edits(self) -> Self {
        Self {
            guidance_row: None,
            guidance_scale: None,
            logit_bias: Vec::new(),
            sequence_bias: Vec::new(),
            bad_words_ids: Vec::new(),
            repetition_penalty: 1.0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            dry_multiplier: 0.0,
            no_repeat_ngram_size: 0,
            top_logprobs: self.top_logprobs.filter(|_| self.final_logprobs || self.edited_logprobs),
            score: None,
            ..self
        }
    }

    setters!(
        row: u32, repetition_penalty: f32, frequency_penalty: f32, presence_penalty: f32,
        temperature: f32, temperature_last: bool, top_n_sigma: f32, top_k: u32, keep_ties: bool,
        top_p: f32, min_p: f32, typical_p: f32, epsilon_cutoff: f32, eta_cutoff: f32,
        xtc_probability: f32, xtc_threshold: f32, step: u64, min_tokens: u32, final_logprobs: bool,
        dry_multiplier: f32, dry_base: f32, dry_allowed_length: u32, no_repeat_ngram_size: u32,
        dynatemp_range: f32, dynatemp_exponent: f32, mirostat_eta: f32, stream: u32, auto_step: bool,
        top_h: f32, top_a: f32, edited_logprobs: bool, beams: u32, length_penalty: f32,
        early_stopping: EarlyStopping, renormalize: bool,
    );
    setters!(optional
        slot: u32, mask: Mask, penalty_window: u32, uniform: f64, seed: u64, drafting: u32,
        sequence: Sequence, max_tokens: u32, top_logprobs: u32, draft: Draft,
        dry_window: u32, dry_breakers: Breakers, mirostat_tau: f32, mirostat_mu: f32, score: Scored,
        guidance_row: u32, guidance_scale: f32, timestamp_begin: u32, timestamp_eot: u32, max_initial_timestamp: u32,
        thinking_budget: u32,
    );
    setters!(lists
        logit_bias: (u32, f32), xtc_uniforms: f64, prompt: u32, output: u32, stop_tokens: u32,
        sequence_bias: (Vec<u32>, f32), bad_words_ids: Vec<u32>, stop_sequences: Vec<u32>,
        banned_tokens: (u32, Vec<u32>), forced_tokens: (u32, Vec<u32>), thinking_start: u32, thinking_end: u32,
        beam_masks: Mask,
    );
}
