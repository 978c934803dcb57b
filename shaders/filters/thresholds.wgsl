// The rules of the filters that keep every token whose weight reaches a threshold.
// import filters/dynamic
// import filters/steps
// import shared/weights

// A little over 1e-6 of a weight, as a distance: that close to a threshold counts as reaching it.
const REACH = 2e-6;

// The greatest distance from the top at which a token reaches the step's threshold. The step's
// value is the log2 of its setting.
fn threshold_distance(job: Job, state: State, step: Step) -> f32 {
    let log2_mass = log2(max(state.totals.mass, 1.0));
    var log2_weight = step.value + log2_mass;
    if step.kind == STEP_MIN_P {
        log2_weight = step.value;
    } else if step.kind == STEP_ETA_CUTOFF {
        let entropy = log2_mass + state.totals.mean;
        log2_weight = min(step.value, 0.5 * step.value - entropy) + log2_mass;
    } else if step.kind == STEP_MIROSTAT && has(job.flags, FLAG_RECALLS) {
        log2_weight = log2_mass - state.mu;
    } else if step.kind == STEP_TEMPERATURE {
        log2_weight = -dynamic_reach(job.dynamic, state.totals);
    }
    return REACH - log2_weight;
}

// The lowest key that reaches it, or a key above the top.
fn threshold_key(job: Job, state: State, step: Step) -> u32 {
    return lowest_key_within(falloff(state.top, scale_of(step, state)), threshold_distance(job, state, step));
}

// Deviations this close, in bits, are ties for typical-p: 1e-5 nats.
const TYPICAL_TIE = 1e-5 * LOG2_E;

// Surprise minus entropy is distance minus mean distance, so typical-p grows from the mean.
fn centre_of(step: Step, totals: Totals) -> f32 {
    return select(0.0, totals.mean, step.kind == STEP_TYPICAL_P);
}

// The tokens whose distance is within `radius` of `centre`.
fn band_around(f: Falloff, centre: f32, radius: f32) -> Band {
    let above = select(KEY_INF + 1u, lowest_key_within(f, centre - radius), centre > radius);
    return Band(Rank(above - 1u, 0u), Rank(lowest_key_within(f, centre + radius), 0xffffffffu));
}
