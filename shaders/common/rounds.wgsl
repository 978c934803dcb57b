// A job that `select` cannot end narrows its band in rounds, one for each of its steps:
// `histogram` if the step is a quantile, then `locate`, `gather` and `finish`.
// import weights

fn current_step(steps: u32) -> u32 {
    return steps & (0u - steps);
}

// The last round weighs the band for the draw; earlier ones weigh it for the next filter.
fn round_scale(job: Job, steps: u32) -> Scale {
    if (steps & ~(current_step(steps) | STEP_DRAW)) == 0u {
        return job.draw_scale;
    }
    return job.filter_scale;
}

// Steps that cut where a sum of weights crosses a goal. The others count tokens.
const STEPS_BY_MASS = STEP_TOP_P | STEP_TYPICAL;

// What a quantile's bins divide. Top-k must not depend on the temperature.
fn bin_falloff(job: Job, top: u32, this_step: u32) -> Falloff {
    if this_step == STEP_TOP_K {
        return falloff(top, UNIT_SCALE);
    }
    return falloff(top, job.filter_scale);
}

// Surprise minus entropy is distance minus mean distance, so typical-p grows from the mean.
fn bin_centre(this_step: u32, mean: f32) -> f32 {
    return select(0.0, mean, this_step == STEP_TYPICAL);
}

fn mass_share(job: Job, this_step: u32) -> f32 {
    return select(job.top_p, job.typical_p, this_step == STEP_TYPICAL);
}

// Spreads the bins over just the distances at which the next step's cutoff can lie.
fn zoom_for(job: Job, state: State) -> f32 {
    let next = current_step(state.steps);
    var reach = distance_of(bin_falloff(job, state.top, next), max(state.bottom, state.band.last.x));
    if has(next, STEPS_BY_MASS) {
        // All the tokens beyond this together weigh less than the step drops.
        let dropped = (1.0 - mass_share(job, next)) * float_of(state.mass);
        reach = min(reach, log2(f32(state.count) / dropped));
    }
    return f32(BINS - 1u) / max(reach, 1e-20);
}

// What tokens add to a quantile's running total. KEY_NONE adds nothing.
fn measures(by_mass: bool, d: vec4f, keys: vec4u) -> Wide4 {
    let mass = wide4_of(weights_at(d));
    return Wide4(select(vec4u(keys != vec4(KEY_NONE)), mass.low, by_mass), select(vec4(0u), mass.high, by_mass));
}

fn each_undecided(state: State, keys: vec4u) -> vec4<bool> {
    return each_between(keys, state.maybe) & !each_between(keys, state.sure);
}
