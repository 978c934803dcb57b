// One workgroup a job. Turns the round's step into two ranges of keys: those that it is sure to
// keep, and those that it may. This is the one place that knows each filter's rule.
// import rounds
// import tally

const SLOT_BINS = BINS / LANES;
const NO_KEYS = vec2(KEY_INF + 1u, 0u);

struct Ranges {
    sure: vec2u,
    maybe: vec2u,
    needed: vec2u,
}

// In the units of the bins.
fn quantile_goal(job: Job, state: State, this_step: u32) -> u32 {
    let weight = mass_share(job, this_step) * float_of(state.mass);
    return select(u32(weight * bin_units_per_weight(state.mass)), job.top_k - 1u, this_step == STEP_TOP_K);
}

fn measure_of_units(state: State, this_step: u32, units: u32) -> vec2u {
    return select(wide_of(f32(units) / bin_units_per_weight(state.mass)), vec2(units, 0u), this_step == STEP_TOP_K);
}

// Sure of the bins before the one that holds the goal.
fn quantile_ranges(job_ix: u32, state: State, crossing: Crossing) -> Ranges {
    var bin = crossing.slot * SLOT_BINS;
    var rest = crossing.rest.x;
    for (; (bin + 1u) % SLOT_BINS != 0u; bin++) {
        let amount = atomicLoad(&counters[job_ix].bins[bin]);
        if rest < amount {
            break;
        }
        rest -= amount;
    }
    let this_step = current_step(state.steps);
    let f = bin_falloff(jobs[job_ix], state.top, this_step);
    let edges = vec2(f32(bin), f32(bin + 1u));
    let keys = lowest_keys_under(f, state.top, bin_centre(this_step, state.mean), state.zoom, vec4(edges, -edges));
    let needed = measure_of_units(state, this_step, rest);
    return Ranges(vec2(keys.x, keys.z - 1u), vec2(keys.y, keys.w - 1u), select(WIDE_MAX, needed, crossing.reached));
}

// log2 of the weight that a token must reach.
fn log2_threshold(job: Job, state: State, this_step: u32) -> f32 {
    if this_step == STEP_MIN_P {
        return job.log2_min_p;
    }
    let log2_mass = log2(max(float_of(state.mass), 1.0));
    if this_step == STEP_ETA {
        let entropy = log2_mass + state.mean;
        return log2_mass + min(job.log2_eta, 0.5 * job.log2_eta - entropy);
    }
    return log2_mass + select(job.log2_epsilon, job.log2_xtc, this_step == STEP_XTC);
}

fn threshold_ranges(job: Job, state: State, this_step: u32) -> Ranges {
    let f = falloff(state.top, job.filter_scale);
    let reaching = vec2(lowest_key_reaching(f, state.top, log2_threshold(job, state, this_step)), state.top);
    if this_step == STEP_XTC {
        // The cutoff is the last token that reaches it.
        return Ranges(NO_KEYS, reaching, WIDE_MAX);
    }
    if reaching.x > state.top {
        // None does, so only the first token stays.
        return Ranges(NO_KEYS, vec2(state.top), vec2(0u));
    }
    return Ranges(reaching, reaching, vec2(0u));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    let this_step = current_step(state.steps);
    let bins = select(0u, BINS, needs_histogram(state));

    var sum = 0u;
    for (var i = 0u; i < bins / LANES; i++) {
        sum += atomicLoad(&counters[job_ix].bins[lane * SLOT_BINS + i]);
    }
    tally_set(lane, vec2(sum, 0u));
    let goal = quantile_goal(job, state, this_step);
    let crossing = tally_find(lane, bins / SLOT_BINS, amount_goal(vec2(goal, 0u)));

    if lane == 0u && this_step != 0u {
        var ranges = Ranges(vec2(1u, state.top), vec2(1u, state.top), vec2(0u));
        if bins != 0u {
            ranges = quantile_ranges(job_ix, state, crossing);
        } else if has(this_step, STEPS_BY_HISTOGRAM) {
            ranges = Ranges(NO_KEYS, vec2(state.top), measure_of_units(state, this_step, goal));
        } else if has(this_step, STEP_MIN_P | STEP_EPSILON | STEP_ETA | STEP_XTC) {
            ranges = threshold_ranges(job, state, this_step);
        }
        states[job_ix].sure = ranges.sure;
        states[job_ix].maybe = ranges.maybe;
        states[job_ix].needed = ranges.needed;
        atomicStore(&counters[job_ix].listed, 0u);
        atomicStore(&counters[job_ix].lowest, KEY_INF);
        atomicStore(&counters[job_ix].highest, KEY_NONE);
    }

    storageBarrier();
    if has(state.steps & ~this_step, STEPS_BY_HISTOGRAM) {
        for (var i = lane; i < bins; i += LANES) {
            atomicStore(&counters[job_ix].bins[i], 0u);
        }
    }
}
