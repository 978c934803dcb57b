//! Chooses a job's steps from its own request alone, so that its neighbours cannot change its result.

use std::f64::consts::LOG2_E;

use crate::Request;
use crate::records::*;

/// A sum this close to `top_p` counts as reaching it, so round examples come out as on paper.
const REACH: f64 = 1e-6;

/// Listed beyond the k-th token, to see where its ties end.
const TIE_ALLOWANCE: u32 = 32;

/// Listed in the hope that they hold the whole nucleus.
const NUCLEUS_GUESS: u32 = 64;

fn share(p: f32) -> f32 {
    if p < 1.0 { (f64::from(p) * (1.0 - REACH)) as f32 } else { 1.0 }
}

fn log2(p: f32) -> f32 {
    if p > 0.0 { f64::from(p).log2() as f32 } else { LOG2_ZERO }
}

/// The f32 nearest to `u` that is still below 1.
pub fn below_one(u: f64) -> f32 {
    (u as f32).min(1.0 - f32::EPSILON / 2.0)
}

/// A job with its filters and its draw filled in, and nothing else.
pub fn route(request: &Request, vocab: u32, xtc_applies: bool) -> Job {
    let blank = Job { result: NOWHERE, mask_at: NOWHERE, draft_lead: NOWHERE, ..Job::default() };
    if request.is_greedy() {
        return Job { flags: FLAG_GREEDY, filter_scale: Scale::of(1.0), draw_scale: Scale::of(1.0), ..blank };
    }

    let when = |condition: bool, bits: u32| if condition { bits } else { 0 };
    let top_k = when(request.top_k < vocab, request.top_k);
    let sigma = request.top_n_sigma > 0.0;
    let early =
        when(top_k > 0, STEP_TOP_K) | when(request.top_p < 1.0, STEP_TOP_P) | when(request.min_p > 0.0, STEP_MIN_P);
    let late = when(request.typical_p < 1.0, STEP_TYPICAL | STEP_REBASE_TYPICAL)
        | when(request.epsilon_cutoff > 0.0, STEP_EPSILON)
        | when(request.eta_cutoff > 0.0, STEP_ETA)
        | when(xtc_applies, STEP_XTC | STEP_REBASE_XTC);

    // A small k always fits the shortlist, which then settles all the early filters. Otherwise it
    // is only worth a try, and their rounds must be there in case it falls short.
    let shortlisted = (1..=LANES).contains(&top_k) && !request.keep_ties;
    let depth = match top_k {
        _ if shortlisted => top_k,
        _ if late != 0 => 0,
        0 if request.top_p < 1.0 => NUCLEUS_GUESS,
        0 => when(early != 0 || sigma, LANES),
        k => when(k < LANES, (k + TIE_ALLOWANCE).min(LANES)),
    };
    let mut steps = when(!shortlisted, early) | late | when(!shortlisted || late != 0, STEP_DRAW);

    // `scan` weighs the whole row. If that is narrowed before the first round, it is weighed again.
    let needs_mass = steps & steps.wrapping_neg() & !(STEP_TOP_K | STEP_MIN_P) != 0;
    let measures = needs_mass && (shortlisted || sigma);
    steps |= when(measures, STEP_MEASURE);
    // Histograms want the row's lowest logit, which comes with the weights.
    let weighs = sigma || (!shortlisted && (needs_mass || steps & STEPS_BY_HISTOGRAM != 0));

    let draw_scale = Scale::of(LOG2_E / f64::from(request.temperature));
    let filters_at_one = request.temperature_last && steps != STEP_DRAW;
    Job {
        flags: when(weighs, FLAG_WEIGHS) | when(request.keep_ties, FLAG_KEEP_TIES) | when(sigma, FLAG_SIGMA),
        steps,
        filter_scale: if filters_at_one { Scale::of(LOG2_E) } else { draw_scale },
        draw_scale,
        u: below_one(request.draw_uniform()),
        depth,
        top_k,
        top_p: share(request.top_p),
        sigmas: (f64::from(request.top_n_sigma) * (1.0 + REACH)).min(1e30) as f32,
        typical_p: share(request.typical_p),
        log2_min_p: log2(request.min_p),
        log2_epsilon: log2(request.epsilon_cutoff),
        log2_eta: log2(request.eta_cutoff),
        log2_xtc: log2(request.xtc_threshold),
        ..blank
    }
}
