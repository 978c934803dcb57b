use crate::api::uniform::split_mix;
use crate::{Draft, Engine, Mask, Request, Scored};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Greedy,
    Temperature,
    TopKTopP,
    MinP,
    TopP,
    WideTopP,
    Mixed,
    Ties,
    Serving,
    Speculative,
    TopNSigma,
    Typical,
    Epsilon,
    Eta,
    Xtc,
    LlamaCpp,
    Dry,
    Mirostat,
    Dynatemp,
    Score,
    WideTopK,
    Guidance,
    Timestamps,
    Thinking,
    /// The user's own, which a [`Rig`](super::Rig) holds.
    Settings,
}

use Workload::*;

pub const DRAFTS: u32 = 4;
const HISTORY: u64 = 1024;

impl Workload {
    /// `Mixed` takes the first six in turn.
    pub const ALL: [Self; 24] = [
        Greedy,
        Temperature,
        TopKTopP,
        MinP,
        TopP,
        WideTopP,
        Mixed,
        Ties,
        Serving,
        Speculative,
        TopNSigma,
        Typical,
        Epsilon,
        Eta,
        Xtc,
        LlamaCpp,
        Dry,
        Mirostat,
        Dynatemp,
        Score,
        WideTopK,
        Guidance,
        Timestamps,
        Thinking,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Greedy => "greedy",
            Temperature => "temperature",
            TopKTopP => "top-k-top-p",
            MinP => "min-p",
            TopP => "top-p",
            WideTopP => "wide-top-p",
            Mixed => "mixed",
            Ties => "ties",
            Serving => "serving",
            Speculative => "speculative",
            TopNSigma => "top-n-sigma",
            Typical => "typical-p",
            Epsilon => "epsilon",
            Eta => "eta",
            Xtc => "xtc",
            LlamaCpp => "llama-cpp",
            Dry => "dry",
            Mirostat => "mirostat",
            Dynatemp => "dynatemp",
            Score => "score",
            WideTopK => "wide-top-k",
            Guidance => "guidance",
            Timestamps => "timestamps",
            Thinking => "thinking",
            Settings => "settings",
        }
    }

    /// The rows that one request reads, the draft model's and the unconditional one included.
    pub fn rows_per_request(self) -> u32 {
        match self {
            Speculative => 2 * DRAFTS + 1,
            Guidance => 2,
            _ => 1,
        }
    }

    /// The request at `index` of a batch. A speculative one is still without its draft tokens.
    pub fn request(self, index: u32, vocab: u32) -> Request {
        let plain = Request::new(index).seed(index.into());
        match self {
            Settings => plain,
            Greedy => plain.temperature(0.0),
            Temperature => plain.temperature(0.8),
            TopKTopP => plain.temperature(0.7).top_k(50).top_p(0.9),
            WideTopK => plain.top_k(250),
            MinP => plain.min_p(0.05),
            TopP => plain.top_p(0.95),
            WideTopP => plain.temperature(1.5).top_p(0.95),
            Mixed => Self::ALL[index as usize % 6].request(index, vocab),
            Ties => plain.top_p(0.9),
            Serving => serving(TopKTopP.request(index, vocab), vocab),
            Speculative => {
                TopKTopP.request(index, vocab).row(index * (DRAFTS + 1)).draft(Draft::new([]).row(index * DRAFTS))
            }
            TopNSigma => plain.top_n_sigma(1.0),
            Typical => plain.typical_p(0.9),
            Epsilon => plain.epsilon_cutoff(3e-4),
            Eta => plain.eta_cutoff(3e-4),
            Dry => {
                TopKTopP.request(index, vocab).output(phrases(index, vocab)).dry_multiplier(0.8).no_repeat_ngram_size(4)
            }
            Guidance => TopKTopP.request(2 * index, vocab).guidance_row(2 * index + 1).guidance_scale(3.0),
            Timestamps => timestamps(TopKTopP.request(index, vocab), vocab),
            Thinking => thinking(TopKTopP.request(index, vocab), vocab),
            Mirostat => plain.mirostat_tau(5.0),
            Dynatemp => plain.dynatemp_range(0.5).min_p(0.05),
            Score => Request::new(index).score(Scored::new([word(index, 0, vocab)])),
            Xtc => plain.xtc_probability(1.0).xtc_threshold(0.1),
            LlamaCpp => plain.like(Engine::LlamaCpp).top_k(40).typical_p(0.9).top_p(0.95).min_p(0.05).temperature(0.8),
        }
    }
}

fn random(row: u32, index: u64) -> u64 {
    split_mix((u64::from(row) << 32) + index)
}

/// Log-uniform ids repeat as the words of a text do.
fn word(row: u32, index: u64, vocab: u32) -> u32 {
    (f64::from(vocab).powf((random(row, index) >> 40) as f64 / f64::from(1 << 24)) as u32).saturating_sub(1)
}

/// 4,096 words in phrases of eight, of which one in four has come before.
fn phrases(row: u32, vocab: u32) -> impl Iterator<Item = u32> {
    let phrase = move |index: u64| if index % 4 == 3 { random(row, !index >> 32) % index / 4 * 4 } else { index };
    (0..4096).map(move |index| word(row, phrase(index / 8) * 8 + index % 8, vocab))
}

fn serving(request: Request, vocab: u32) -> Request {
    let row = request.row;
    let (random, token) = (|index: u64| random(row, index), |index: u64| word(row, index, vocab));
    let three_in_four =
        (0..vocab.div_ceil(32)).map(|word| random(HISTORY + u64::from(word))).map(|bits| (bits | bits >> 32) as u32);
    request
        .mask(Mask::Words(three_in_four.collect()))
        .prompt((0..HISTORY / 2).map(token))
        .output((HISTORY / 2..HISTORY).map(token))
        .repetition_penalty(1.1)
        .frequency_penalty(0.1)
        .presence_penalty(0.1)
        .top_logprobs(5)
}

/// Whisper has 1,501 timestamps, and about a hundred other ids before them that are no text.
fn timestamps(request: Request, vocab: u32) -> Request {
    let (row, begin) = (request.row, vocab - 1501.min(vocab / 2));
    let (eot, rules) = (begin.saturating_sub(107), request.timestamp_begin(begin));
    rules.timestamp_eot(eot).output([begin].into_iter().chain((0..20).map(|index| word(row, index, eot.max(1)))))
}

/// A thought of 1,024 tokens that is still within its budget, and a token that is forced later.
fn thinking(request: Request, vocab: u32) -> Request {
    let (row, last) = (request.row, vocab - 1);
    let marked = request.prompt([vocab]).thinking_start([vocab]).thinking_end([last; 2]).thinking_budget(4096);
    marked.output((0..HISTORY).map(|index| word(row, index, vocab))).forced_tokens([(5000, vec![last])])
}
