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
// Zero says that the band holds only one key, and needs no histogram.
fn zoom_for(job: Job, state: State, count: u32) -> f32 {
    let next = current_step(state.steps);
    let bottom = max(state.bottom, state.band.last.x);
    var reach = distance_of(bin_falloff(job, state.top, next), bottom);
    if has(next, STEPS_BY_MASS) {
        // All the tokens beyond this together weigh less than the step drops.
        let dropped = (1.0 - mass_share(job, next)) * float_of(state.mass);
        reach = min(reach, log2(f32(count) / dropped));
    }
    return select(f32(BINS - 1u) / max(reach, 1e-20), 0.0, bottom >= state.top);
}

fn needs_histogram(state: State) -> bool {
    return has(current_step(state.steps), STEPS_BY_HISTOGRAM) && state.zoom != 0.0;
}

// A bin is one word, so it counts weight in units of which the band has from 2^30 to 2^31.
fn bin_units_per_weight(mass: vec2u) -> f32 {
    return power_of_two(30 + 127 - (bitcast<i32>(max(float_of(mass), 1.0)) >> 23u));
}

// `keys_in_band`, but quicker where no job can have lowered its band's start.
fn keys_in_round(band: Band, keys: vec4u, ids: vec4u) -> vec4u {
    if BANDS {
        return keys_in_band(band, keys, ids);
    }
    return select(vec4(KEY_NONE), keys, each_reaches(keys, ids, band.last));
}

fn each_within(keys: vec4u, range: vec2u) -> vec4<bool> {
    if BANDS {
        return each_between(keys, range);
    }
    return keys >= vec4(range.x);
}

fn each_undecided(state: State, keys: vec4u) -> vec4<bool> {
    return each_within(keys, state.maybe) & !each_within(keys, state.sure);
}
