use super::{Dtype, Stage};

/// Something that requests may use, and that takes kernels or memory of its own. Greedy requests,
/// plain temperature, sequences and stop rules are always reserved for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// A filter, at any setting and any place in the order.
    Filter(Stage),
    /// `dynatemp_range`.
    DynamicTemperature,
    /// `mirostat_tau`.
    Mirostat,
    /// Masks, `logit_bias`, `min_tokens` and the three penalties.
    Edits,
    /// DRY, the n-gram ban, `sequence_bias` and `bad_words_ids`.
    Repeats,
    /// `top_logprobs`.
    Logprobs,
    /// `score`.
    Scores,
    /// Requests with a [`Draft`](super::Draft).
    Speculation,
    /// Batches with an [`Output`](super::Output).
    Outputs,
    /// Tokens that are forced or banned by position, thinking budgets, timestamps and `edited_logprobs`.
    Rules,
    /// `guidance_row`. It has a form of its own of most kernels, so it is reserved only if you add it.
    Guidance,
    /// Beam searches. They too are reserved only if you add them, and each beam counts as a request.
    Search,
    /// `min_keep`.
    MinKeep,
    /// `adaptive_target`.
    AdaptiveP,
}

/// The batches to be ready for, so that none of them has to compile a kernel or create a buffer.
///
/// A batch past these bounds still works. It only pays for what it lacks.
///
/// ```
/// use logit_sampler::{Dtype, Feature, Reservation, Stage};
///
/// let everything = Reservation::new(Dtype::F16, 151_936, 32);
/// let less = everything.clone().features([Feature::Filter(Stage::TopP), Feature::Edits]).history(2048);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// The type of the logits. For a draft model of another type, reserve again.
    pub dtype: Dtype,
    /// Tokens in a row.
    pub vocab: u32,
    /// The most requests in a batch, and the most token slots.
    pub batch: u32,
    /// What the requests use. It starts as everything but [`Feature::Guidance`] and [`Feature::Search`].
    pub features: Vec<Feature>,
    /// The most steps that are recorded and not yet done or read. The default is 2.
    pub in_flight: u32,
    /// The longest history on the host, or the capacity of the sequences. The default is 4,096.
    pub history: u32,
    /// The most drafts of a request. The default is 4.
    pub drafts: u32,
    /// The most ids in a request's other lists together: biases, patterns, rules, stops and scores. A
    /// batch's breakers may have 16 times as many. The default is 1,024.
    pub listed: u32,
}

impl Reservation {
    /// Every request without guidance or beams, in batches of up to this many.
    pub fn new(dtype: Dtype, vocab: u32, batch: u32) -> Self {
        use Feature::*;
        let others = [
            DynamicTemperature,
            Mirostat,
            Edits,
            Repeats,
            Logprobs,
            Scores,
            Speculation,
            Outputs,
            Rules,
            MinKeep,
            AdaptiveP,
        ];
        let features = Stage::ALL.iter().copied().map(Filter).chain(others).collect();
        Self { dtype, vocab, batch, features, in_flight: 2, history: 4096, drafts: 4, listed: 1024 }
    }

    setters!(in_flight: u32, history: u32, drafts: u32, listed: u32);
    setters!(lists features: Feature);

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}
