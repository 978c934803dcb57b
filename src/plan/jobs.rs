//! Turns requests into jobs, and packs the lists that they point to.

use std::borrow::Cow;

use super::Inputs;
use super::route::{below_one, route};
use crate::records::*;
use crate::request::DraftTokens;
use crate::{Mask, Output, Request};

/// One job for each of the request's positions. Where they lie in a slice is filled in later.
pub fn push_jobs(inputs: &Inputs<'_>, request: &Request, words: &mut Vec<u32>, jobs: &mut Vec<Job>) {
    let vocab = inputs.logits.layout.vocab;
    let request = &*as_needed_for(inputs.output, request);
    let mut job = route(request, vocab, request.xtc_applies(0));
    if inputs.output == Some(Output::ScaledLogits) {
        job = route(&Request::greedy(0), vocab, false);
        if !request.is_greedy() {
            job.filter_scale = Scale::of(request.temperature.into());
        }
    }
    let lists = Lists::push(inputs, request, words);

    let mut shared_mask = None;
    for position in 0..=request.draft_count() {
        if position > 0 {
            job = route(request, vocab, request.xtc_applies(position));
        }
        lists.point(request, &mut job);
        job.position = position;
        job.accept_u = below_one(request.accept_uniform(position));
        if let Some(count) = request.top_logprobs.filter(|_| inputs.output.is_none()) {
            job.top_logprobs = count;
            job.flags |= FLAG_LOGPROBS | if request.final_logprobs { 0 } else { FLAG_RAW_LOGPROBS };
        }
        if let Some(mask) = request.mask_at(position) {
            let is_shared = request.mask.as_ref().is_some_and(|shared| std::ptr::eq(shared, mask));
            let place = shared_mask.filter(|_| is_shared).unwrap_or_else(|| place_mask(inputs, mask, words));
            shared_mask = is_shared.then_some(place);
            (job.mask_at, job.mask_words) = place;
            job.flags |= FLAG_EDITED | if matches!(mask, Mask::Row(_)) { FLAG_BUFFER_MASK } else { 0 };
        }
        jobs.push(job);
    }
}

/// Some outputs are the final distribution of a plainer request.
fn as_needed_for(output: Option<Output>, request: &Request) -> Cow<'_, Request> {
    let unfiltered = || Request {
        top_n_sigma: 0.0,
        top_k: 0,
        keep_ties: false,
        top_p: 1.0,
        min_p: 0.0,
        typical_p: 1.0,
        epsilon_cutoff: 0.0,
        eta_cutoff: 0.0,
        xtc_probability: 0.0,
        ..request.clone()
    };
    match output {
        Some(Output::Softmax) => Cow::Owned(unfiltered()),
        Some(Output::SortedTopK(k)) => Cow::Owned(unfiltered().temperature(1.0).top_k(k)),
        _ => Cow::Borrowed(request),
    }
}

fn push(words: &mut Vec<u32>, values: &[u32]) -> u32 {
    words.extend_from_slice(values);
    (words.len() - values.len()) as u32
}

/// The mask's first word and its length.
fn place_mask(inputs: &Inputs<'_>, mask: &Mask, words: &mut Vec<u32>) -> (u32, u32) {
    match mask {
        Mask::Words(mask) => {
            let used = &mask[..mask.len().min(inputs.logits.layout.vocab.div_ceil(32) as usize)];
            (push(words, used), used.len() as u32)
        }
        Mask::Row(row) => {
            let (masks, width) = inputs.masks.expect("validated");
            (masks.first_word() + row * width, width)
        }
    }
}

/// What all the positions of a request share, as the fields of an otherwise empty job.
struct Lists(Job);

impl Lists {
    fn push(inputs: &Inputs<'_>, request: &Request, words: &mut Vec<u32>) -> Self {
        let mut job = Job { bias_at: words.len() as u32, ..Job::default() };
        words.extend(request.logit_bias.iter().flat_map(|&(token, bias)| [token, bias.to_bits()]));
        job.stops_at = push(words, &request.stop_tokens);

        job.window = if request.has_penalty() { request.penalty_window.unwrap_or(u32::MAX) } else { 0 };
        if let Some(sequence) = request.sequence {
            let slots = inputs.sequences.expect("validated");
            job.flags |= FLAG_SEQUENCE;
            (job.history_at, job.generation) = (slots.word_of(sequence), sequence.generation());
            job.history_length = slots.capacity();
        } else {
            let output = last(&request.output, job.window);
            let prompt = last(&request.prompt, job.window - output.len() as u32);
            job.history_at = push(words, prompt);
            push(words, output);
            job.prompt_length = prompt.len() as u32;
            job.history_length = job.prompt_length + output.len() as u32;
        }

        match request.draft.as_ref().map(|draft| &draft.tokens) {
            Some(DraftTokens::Host(tokens)) => job.drafts_at = push(words, tokens),
            Some(&DraftTokens::Buffer { first, stride, count: 1.. }) => {
                job.flags |= FLAG_BUFFER_DRAFTS;
                job.drafts_at = inputs.draft_tokens.expect("validated").first_word() + first;
                job.draft_stride = stride;
            }
            _ => {}
        }
        Self(job)
    }

    fn point(&self, request: &Request, job: &mut Job) {
        let Self(lists) = self;
        *job = Job {
            flags: job.flags | lists.flags,
            bias_at: lists.bias_at,
            bias_count: request.logit_bias.len() as u32,
            repetition: request.repetition_penalty.max(f32::MIN_POSITIVE),
            frequency: request.frequency_penalty,
            presence: request.presence_penalty,
            window: lists.window,
            history_at: lists.history_at,
            generation: lists.generation,
            history_length: lists.history_length,
            prompt_length: lists.prompt_length,
            output_length: request.output.len() as u32,
            stops_at: lists.stops_at,
            stop_count: request.stop_tokens.len() as u32,
            min_tokens: if request.stop_tokens.is_empty() { 0 } else { request.min_tokens },
            max_tokens: request.max_tokens.unwrap_or(u32::MAX),
            draft_count: request.draft_count(),
            drafts_at: lists.drafts_at,
            draft_stride: lists.draft_stride,
            ..*job
        };
        if job.is_penalized() {
            job.flags |= FLAG_EDITED;
        }
    }
}

fn last(tokens: &[u32], count: u32) -> &[u32] {
    &tokens[tokens.len().saturating_sub(count as usize)..]
}

impl Job {
    /// The most quads that its biases and penalties can touch.
    pub fn patches(&self) -> u32 {
        self.bias_count + self.window.min(self.history_length + self.draft_count)
    }

    pub fn is_penalized(&self) -> bool {
        self.patches() > 0 || self.min_tokens > 0
    }

    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub fn has_bands(&self) -> bool {
        self.has(FLAG_SIGMA) || self.steps & STEPS_AFTER_MIN_P != 0
    }

    pub fn rounds(&self) -> u32 {
        (self.steps & !STEP_DRAW).count_ones()
    }

    /// A bit for each of its rounds that starts with a histogram.
    pub fn histogram_rounds(&self) -> u32 {
        [STEP_TOP_K, STEP_TOP_P, STEP_TYPICAL]
            .into_iter()
            .filter(|step| self.steps & step != 0)
            .fold(0, |rounds, step| rounds | 1 << (self.steps & (step - 1)).count_ones())
    }
}
