// The rules of the filters that keep every token whose weight reaches a threshold.
// import filters/actions
// import shared/ranks
// import shared/weights

// A token this much farther than a threshold still reaches it. That is the contract's 1e-6 of a
// weight, and as much as the mass and its logarithm can be out.
const REACH = 4e-6;

// The log2 of a probability's weight. The whole parts go first, since they cancel with no rounding.
fn times_mass(log2_probability: f32, mass: f32) -> f32 {
    return pinned(log2_probability + f32(exponent_of(bitcast<u32>(mass)) - EXPONENT_BIAS)) + log2_of_mantissa(mass);
}

// The log2 of the weight that a token must reach. The action's value is the log2 of its setting.
fn log2_threshold(job: Job, progress: Progress, action: Action) -> f32 {
    let mass = max(progress.totals.mass, 1.0);
    // A kind with no rule keeps only the first token, which no test of it can miss.
    var log2_weight = BOUNDLESS;
    if action.kind == ACTION_MIN_P {
        log2_weight = action.value;
    } else if action.kind == ACTION_EPSILON_CUTOFF || action.kind == ACTION_XTC {
        log2_weight = times_mass(action.value, mass);
    } else if action.kind == ACTION_TOP_A {
        log2_weight = -times_mass(-action.value, mass);
    } else if action.kind == ACTION_ETA_CUTOFF {
        // The entropy is log2(mass) + mean, so the mass cancels out of sqrt(eta) * 2^-entropy.
        log2_weight = min(times_mass(action.value, mass), 0.5 * action.value - progress.totals.mean);
    } else if action.kind == ACTION_MIROSTAT {
        log2_weight = times_mass(select(action.value, -progress.mu, has(job.flags, FLAG_RECALLS)), mass);
    }
    return pinned(log2_weight);
}

// The lowest key that reaches it, or a key above the top.
fn threshold_key(job: Job, progress: Progress, action: Action) -> u32 {
    let f = falloff(progress.top, scale_of(action, progress));
    return lowest_key_within(f, REACH - log2_threshold(job, progress, action));
}

// The progress, once the band's top is found. Beside +inf nothing else counts.
fn under_top(from_progress: Progress, top: u32) -> Progress {
    var progress = from_progress;
    progress.top = top;
    progress.band.last = earlier(progress.band.last, all_at(lowest_key_beside(top)));
    return progress;
}

// Deviations this close, in bits, are ties for typical-p: 1e-5 nats.
const TYPICAL_TIE = 1e-5 * LOG2_E;

// Surprise minus entropy is distance minus mean distance, so typical-p grows from the mean.
fn centre_of(action: Action, totals: Totals) -> f32 {
    return select(0.0, totals.mean, action.kind == ACTION_TYPICAL_P);
}

// The tokens whose distance is within `radius` of `centre`.
fn band_around(f: Falloff, centre: f32, loose_radius: f32) -> Band {
    let radius = pinned(loose_radius);
    var above = KEY_INF + 1u;
    if centre > radius {
        above = lowest_key_within(f, centre - radius);
    }
    return Band(Rank(above - 1u, 0u), all_at(lowest_key_within(f, centre + radius)));
}
