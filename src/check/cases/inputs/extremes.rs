//! Requests from the whole range of every parameter.

use super::{Random, in_any_order};
use crate::Request;

/// Positive, of any size that an f32 has up to `most`, and often of an everyday one.
fn any_size(random: &mut Random, most: f32) -> f32 {
    let any = f32::from_bits(1 + random.below(most.to_bits()));
    let everyday = (3.0 * random.bell()).exp2().min(most);
    random.pick(&[any, any, everyday, everyday, everyday, most, f32::from_bits(1)])
}

/// From 0 to 1, and often very near either.
fn any_share(random: &mut Random) -> f32 {
    let (small, plain) = (any_size(random, 1.0), random.unit());
    random.pick(&[small, 1.0 - small, plain, plain])
}

/// A few parameters, each from anywhere in its range, in any order.
pub fn extreme_request(random: &mut Random, row: u32, vocab: u32) -> Request {
    let signed = |random: &mut Random| any_size(random, f32::MAX) * random.pick(&[1.0, -1.0]);
    let mut request = Request::new(row).seed(random.bits()).keep_ties(random.one_in(4));
    request.output = (0..random.skewed(40)).map(|_| random.skewed(vocab)).collect();
    for _ in 0..=random.skewed(6) {
        request = match random.below(24) {
            0..=2 => request.temperature(any_size(random, f32::MAX)),
            3 | 4 => request.dynatemp_range(any_size(random, f32::MAX)).dynatemp_exponent(any_size(random, f32::MAX)),
            5 => request.top_n_sigma(any_size(random, f32::MAX)),
            6 => request.top_k(random.skewed(vocab + 2)),
            7 => request.top_p(any_share(random)),
            8 => request.min_p(any_share(random)),
            9 => request.typical_p(any_share(random)),
            10 => request.epsilon_cutoff(any_share(random)),
            11 => request.eta_cutoff(any_share(random)),
            12 => request.xtc_probability(any_share(random)).xtc_threshold(any_share(random)),
            13 => {
                let mu = signed(random).clamp(-1e18, 1e18);
                request.mirostat_tau(any_size(random, 1e6)).mirostat_eta(any_size(random, 1e6)).mirostat_mu(mu)
            }
            14 => request.repetition_penalty(any_size(random, f32::MAX)),
            15 => request.frequency_penalty(signed(random)).presence_penalty(signed(random)),
            16 => request.logit_bias([(random.skewed(vocab), signed(random))]),
            17 => request.dry_multiplier(any_size(random, f32::MAX)).dry_base(1.0 + any_size(random, f32::MAX)),
            18 => request.uniform(f64::from(any_share(random)).min(1.0 - 1e-16)),
            19 => request.top_h(any_share(random)),
            20 => request.top_a(any_share(random)),
            21 => request.min_keep(random.skewed(vocab + 2)),
            22 => request.adaptive_target(any_share(random)).adaptive_decay(any_share(random).min(0.99)),
            _ => request.top_logprobs(random.skewed(129)).final_logprobs(random.one_in(2)),
        };
    }
    request.adaptive_target.take_if(|_| request.mirostat_tau.is_some() || request.final_logprobs);
    if random.one_in(3) { in_any_order(random, request) } else { request }
}
