// One workgroup a job. Turns the round's step into two ranges of keys: those that it is sure to
// keep, and those that it may. This is the one place that knows each filter's rule.
// import rounds
// import tally

const SLOT_BINS = BINS / LANES;
const NO_KEYS = vec2(1u, 0u);

struct Ranges {
    sure: vec2u,
    maybe: vec2u,
    needed: vec2u,
}

fn bin_at(job_ix: u32, bin: u32) -> vec2u {
    return vec2(atomicLoad(&counters[job_ix].bins[bin]), atomicLoad(&counters[job_ix].bins[BINS + bin]));
}

fn quantile_goal(job: Job, state: State, this_step: u32) -> Goal {
    if this_step == STEP_TOP_K {
        return Goal(vec2(job.top_k - 1u, 0u), 0.0);
    }
    return Goal(wide_of(mass_share(job, this_step) * float_of(state.mass)), 0.0);
}

// Sure of the bins before the one that holds the goal.
fn quantile_ranges(job_ix: u32, state: State, crossing: Crossing) -> Ranges {
    var bin = crossing.slot * SLOT_BINS;
    var rest = crossing.rest;
    for (; (bin + 1u) % SLOT_BINS != 0u; bin++) {
        let amount = bin_at(job_ix, bin);
        if wide_less(rest, amount) {
            break;
        }
        rest = wide_sub(rest, amount);
    }
    let this_step = current_step(state.steps);
    let f = bin_falloff(jobs[job_ix], state.top, this_step);
    let edges = vec2(f32(bin), f32(bin + 1u));
    let keys = lowest_keys_under(f, state.top, bin_centre(this_step, state.mean), state.zoom, vec4(edges, -edges));
    return Ranges(vec2(keys.x, keys.z - 1u), vec2(keys.y, keys.w - 1u), rest);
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
    let bins = select(0u, BINS, has(this_step, STEPS_BY_HISTOGRAM));

    var sum = vec2(0u);
    for (var i = 0u; i < bins / LANES; i++) {
        sum = wide_add(sum, bin_at(job_ix, lane * SLOT_BINS + i));
    }
    tally_set(lane, sum);
    let crossing = tally_find(lane, bins / SLOT_BINS, quantile_goal(job, state, this_step));
    storageBarrier();

    if lane == 0u && this_step != 0u {
        var ranges = Ranges(vec2(1u, state.top), vec2(1u, state.top), vec2(0u));
        if bins != 0u {
            ranges = quantile_ranges(job_ix, state, crossing);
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
        for (var i = lane; i < 2u * bins; i += LANES) {
            atomicStore(&counters[job_ix].bins[i], 0u);
        }
    }
}
