use super::{Draft, DraftTokens, Mask, Sequence, Stage};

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
/// request.step += 1; // for the next token
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The row of logits. Several requests may name one row.
    pub row: u32,

    /// The tokens that are allowed.
    pub mask: Option<Mask>,
    /// (token, value) pairs to add to the logits. Negative infinity bans the token.
    pub logit_bias: Vec<(u32, f32)>,
    /// For each distinct token of the history, divides a positive logit and multiplies any other.
    pub repetition_penalty: f32,
    /// Subtracted from a logit once for each time that its token was output.
    pub frequency_penalty: f32,
    /// Subtracted from a logit if its token was output at all.
    pub presence_penalty: f32,
    /// Limits the penalties to this many of the latest tokens of prompt and output.
    pub penalty_window: Option<u32>,

    /// The order of the temperature and the filters, which must list each of them that is on.
    /// [`like`](Self::like) sets another engine's.
    pub order: Option<Vec<Stage>>,
    /// Divides the logits. Zero is greedy: the highest logit, and among equals the lowest id.
    pub temperature: f32,
    /// Moves the temperature to the end of the default order, so that the filters see 1.
    pub temperature_last: bool,
    /// Keeps the logits within this many standard deviations of the highest. Zero is off.
    pub top_n_sigma: f32,
    /// Keeps this many of the likeliest tokens. Zero is off.
    pub top_k: u32,
    /// Top-k also keeps every token that equals the k-th, as in transformers and vLLM. So do the
    /// epsilon and eta cutoffs, where only the first token would stay.
    pub keep_ties: bool,
    /// Keeps the fewest likeliest tokens whose probability reaches this. One is off.
    pub top_p: f32,
    /// Keeps the tokens at least this likely, relative to the likeliest. Zero is off.
    pub min_p: f32,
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

    /// The draw's uniform, in [0, 1). It goes before the seed's.
    pub uniform: Option<f64>,
    /// The uniforms that decide whether XTC applies: one, and one more for each draft token.
    pub xtc_uniforms: Vec<f64>,
    /// Gives every uniform that the request does not list, by [`seeded_uniform`](crate::seeded_uniform).
    pub seed: Option<u64>,
    /// The caller's counter. One seed gives independent uniforms at each step.
    pub step: u64,
    /// Marks this as a draft model's draw for that position, so that it may share its seed and
    /// step with the request that verifies it.
    pub drafting: Option<u32>,

    /// The prompt, for the repetition penalty.
    pub prompt: Vec<u32>,
    /// The tokens generated so far, for the penalties and the length rules.
    pub output: Vec<u32>,
    /// A history on the GPU, in place of `prompt` and `output`. The drawn token extends it.
    pub sequence: Option<Sequence>,
    /// Drawing one of these finishes the sequence.
    pub stop_tokens: Vec<u32>,
    /// The stop tokens are banned until this many tokens have been output.
    pub min_tokens: u32,
    /// The sequence finishes once this many tokens have been output.
    pub max_tokens: Option<u32>,

    /// Asks for the drawn token's logprob and rank, and for this many of the top logprobs.
    pub top_logprobs: Option<u32>,
    /// Takes logprobs from the final distribution, not from the raw logits.
    pub final_logprobs: bool,

    /// Tokens to verify before the draw. With n of them, the request reads n + 1 rows from `row` on.
    pub draft: Option<Draft>,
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
            mask: None,
            logit_bias: Vec::new(),
            repetition_penalty: 1.0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            penalty_window: None,
            order: None,
            temperature: 1.0,
            temperature_last: false,
            top_n_sigma: 0.0,
            top_k: 0,
            keep_ties: false,
            top_p: 1.0,
            min_p: 0.0,
            typical_p: 1.0,
            epsilon_cutoff: 0.0,
            eta_cutoff: 0.0,
            xtc_probability: 0.0,
            xtc_threshold: 0.1,
            uniform: None,
            xtc_uniforms: Vec::new(),
            seed: None,
            step: 0,
            drafting: None,
            prompt: Vec::new(),
            output: Vec::new(),
            sequence: None,
            stop_tokens: Vec::new(),
            min_tokens: 0,
            max_tokens: None,
            top_logprobs: None,
            final_logprobs: false,
            draft: None,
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

    setters!(
        row: u32, repetition_penalty: f32, frequency_penalty: f32, presence_penalty: f32,
        temperature: f32, temperature_last: bool, top_n_sigma: f32, top_k: u32, keep_ties: bool,
        top_p: f32, min_p: f32, typical_p: f32, epsilon_cutoff: f32, eta_cutoff: f32,
        xtc_probability: f32, xtc_threshold: f32, step: u64, min_tokens: u32, final_logprobs: bool,
    );
    setters!(optional
        mask: Mask, penalty_window: u32, uniform: f64, seed: u64, drafting: u32,
        sequence: Sequence, max_tokens: u32, top_logprobs: u32, draft: Draft,
    );
    setters!(lists
        logit_bias: (u32, f32), xtc_uniforms: f64, prompt: u32, output: u32, stop_tokens: u32,
    );

    pub(crate) fn is_greedy(&self) -> bool {
        self.temperature == 0.0
    }

    pub(crate) fn has_penalty(&self) -> bool {
        self.repetition_penalty != 1.0 || self.frequency_penalty != 0.0 || self.presence_penalty != 0.0
    }

    pub(crate) fn draft_count(&self) -> u32 {
        match self.draft.as_ref().map(|draft| &draft.tokens) {
            None => 0,
            Some(DraftTokens::Host(tokens)) => tokens.len().try_into().unwrap_or(u32::MAX),
            Some(DraftTokens::Buffer { count, .. }) => *count,
        }
    }

    pub(crate) fn mask_at(&self, position: u32) -> Option<&Mask> {
        let own = self.draft.as_ref().and_then(|draft| draft.masks.get(position as usize));
        own.or(self.mask.as_ref())
    }
}
