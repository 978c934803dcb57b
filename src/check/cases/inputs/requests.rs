use super::Random;
use crate::{Breakers, Mask, Request, Stage};

/// A request for each way through the filters up to min-p.
pub fn every_route(random: &mut Random, row: u32) -> Vec<Request> {
    let plain = || Request::new(row);
    let requests = [
        Request::greedy(row),
        plain().temperature(0.8),
        plain().top_k(1),
        plain().temperature(0.7).top_k(50).top_p(0.9),
        plain().top_k(128).min_p(0.01),
        plain().top_k(5).keep_ties(true).top_p(0.8),
        plain().top_k(129),
        plain().top_k(3000).keep_ties(true),
        plain().top_k(1500).top_p(0.9).min_p(0.002),
        plain().top_p(0.3),
        plain().temperature(1.5).top_p(0.95),
        plain().temperature(0.5).temperature_last(true).top_p(0.9),
        plain().min_p(0.05),
        plain().temperature(3.0).min_p(0.001).top_p(0.99),
    ];
    requests.into_iter().map(|request| request.seed(random.bits())).collect()
}

/// Each of the other filters alone, and then among the rest.
pub fn late_filters(random: &mut Random, row: u32) -> Vec<Request> {
    let plain = || Request::new(row);
    let requests = [
        plain().top_n_sigma(1.0),
        plain().top_n_sigma(4.0).temperature(2.0).top_p(0.9),
        plain().top_n_sigma(3.0).top_k(40),
        plain().typical_p(0.2),
        plain().typical_p(0.9).temperature(0.01).temperature_last(true),
        plain().epsilon_cutoff(3e-4),
        plain().epsilon_cutoff(0.9),
        plain().eta_cutoff(3e-4),
        plain().xtc_probability(1.0).xtc_threshold(0.02),
        plain().xtc_probability(0.5).xtc_threshold(1e-5),
        plain().top_k(40).top_p(0.95).min_p(0.01).typical_p(0.8).xtc_probability(1.0),
        plain().top_k(300).xtc_probability(1.0).xtc_threshold(0.01).temperature(0.0).temperature_last(true),
        plain().top_p(0.99).typical_p(0.7).epsilon_cutoff(1e-5).eta_cutoff(1e-3),
    ];
    requests.into_iter().map(|request| request.seed(random.bits())).collect()
}

pub fn random_request(random: &mut Random, row: u32, vocab: u32) -> Request {
    let top_k = random.skewed(vocab + 2);
    let (top_p, min_p) = (random.unit(), random.unit().powi(4));
    let uniform = random.unit().into();
    Request::new(row)
        .temperature(random.pick(&[0.0, 0.05, 0.7, 1.0, 1.0, 1.0, 1.5, 10.0]))
        .temperature_last(random.one_in(4))
        .top_k(random.pick(&[0, top_k]))
        .keep_ties(random.one_in(4))
        .top_p(random.pick(&[1.0, 1.0, 1.0, 0.0, 0.95, 0.999_999, top_p, top_p]))
        .min_p(random.pick(&[0.0, 0.0, 0.0, 0.0, 0.0, 1.0, min_p, min_p]))
        .uniform(random.pick(&[0.0, 1.0 - 1e-12, uniform, uniform, uniform, uniform]))
}

pub fn with_late_filters(random: &mut Random, request: Request) -> Request {
    let (sigmas, typical_p, small) = (6.0 * random.unit(), random.unit(), random.unit().powi(6));
    request
        .top_n_sigma(random.pick(&[0.0, 0.0, sigmas]))
        .typical_p(random.pick(&[1.0, 1.0, typical_p]))
        .epsilon_cutoff(random.pick(&[0.0, 0.0, small]))
        .eta_cutoff(random.pick(&[0.0, 0.0, small]))
        .xtc_probability(0.4)
        .xtc_threshold(random.pick(&[0.1, small]))
        .xtc_uniforms([random.unit().into()])
}

pub fn in_any_order(random: &mut Random, request: Request) -> Request {
    let mut order = Stage::ALL.to_vec();
    order.sort_by_cached_key(|_| random.bits());
    request.temperature_last(false).order(order)
}

pub fn with_edits(random: &mut Random, mut request: Request, vocab: u32) -> Request {
    let tokens = |random: &mut Random, most: u32| -> Vec<u32> {
        (0..random.skewed(most)).map(|_| random.skewed(vocab)).collect()
    };
    if random.one_in(2) {
        // Some masks end before the vocabulary does, and some after it.
        let words = random.pick(&[vocab.div_ceil(32), vocab / 32 + 3, vocab / 50]);
        request.mask = Some(Mask::Words((0..words).map(|_| random.bits() as u32).collect()));
    }
    let mut biased = tokens(random, 40);
    biased.sort_unstable();
    biased.dedup();
    let bias = |random: &mut Random| if random.one_in(3) { f32::NEG_INFINITY } else { 8.0 * random.bell() };
    request.logit_bias = biased.into_iter().rev().map(|token| (token, bias(random))).collect();
    request.penalty_window = random.one_in(3).then(|| random.skewed(500));
    request
        .prompt(tokens(random, 3000))
        .output(tokens(random, 3000))
        .repetition_penalty(random.pick(&[1.0, 0.7, 1.1, 1.3]))
        .frequency_penalty(random.pick(&[0.0, 0.13, -0.02]))
        .presence_penalty(random.pick(&[0.0, 0.6, -1.5]))
        .stop_tokens(tokens(random, 8))
        .min_tokens(random.skewed(100))
}

/// A history that repeats itself, with ids outside the vocabulary in its prompt, under the rules
/// that look for repetitions.
pub fn with_repeats(random: &mut Random, request: Request, vocab: u32) -> Request {
    let words: Vec<u32> = (0..2 + random.skewed(30)).map(|_| random.below(vocab)).collect();
    let mut history = Vec::new();
    let length = random.skewed(6000) as usize;
    while history.len() < length {
        // A new word, or a stretch of what came before, which may run on into itself.
        history.push(random.pick(&words));
        let from = random.below(history.len() as u32) as usize;
        (from..from + random.skewed(300) as usize).for_each(|place| history.push(history[place]));
    }
    let output = history.split_off(random.below(history.len() as u32 + 1) as usize);
    let outside = random.pick(&[words[0], vocab, u32::MAX - 199]);
    let prompt = history.iter().map(|&token| if token == words[0] { outside } else { token });

    let pattern = |random: &mut Random| -> Vec<u32> {
        let before = &output[output.len().saturating_sub(random.below(4) as usize)..];
        before.iter().copied().chain((0..=random.below(2)).map(|_| random.pick(&words))).collect()
    };
    let biases: Vec<_> = (0..random.skewed(20)).map(|_| (pattern(random), 3.0 * random.bell())).collect();
    let bad_words: Vec<_> = (0..random.skewed(3)).map(|_| pattern(random)).collect();
    let breakers: Vec<Vec<u32>> =
        (0..random.skewed(4)).map(|_| (0..=random.below(4)).map(|_| random.pick(&words)).collect()).collect();
    let mut request =
        request.prompt(prompt).output(output.iter().copied()).sequence_bias(biases).bad_words_ids(bad_words);
    request.dry_window = random.one_in(3).then(|| random.skewed(500));
    request.dry_breakers = Breakers::new(breakers).ok();
    request
        .repetition_penalty(random.pick(&[1.0, 1.2]))
        .dry_multiplier(random.pick(&[0.0, 0.8, 0.8, 50.0]))
        .dry_base(random.pick(&[1.0, 1.01, 1.75, 1.75]))
        .dry_allowed_length(random.skewed(8))
        .no_repeat_ngram_size(random.pick(&[0, 0, 1]) * random.skewed(200))
}
