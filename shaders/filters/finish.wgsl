// One workgroup a job. Ends a pass over the row: finds the step's exact cutoff, if it has one,
// and adds up what is kept. If the draw comes next, it draws.
// import filters/cut
// import filters/draw
// import filters/verdict
// import shared/scratch_quads

var<workgroup> sh_step: atomic<u32>;
var<workgroup> sh_known_top: atomic<u32>;
var<workgroup> sh_pending: atomic<u32>;

struct Urn {
    row: Row,
    band: Band,
    f: Falloff,
}

fn urn_weights(urn: Urn, quad: u32) -> vec4f {
    var keys = vec4(KEY_NONE);
    if 4u * quad < params.vocab {
        keys = within(quad_tokens(urn.row, quad), urn.band).keys;
    }
    return weights(urn.f, keys);
}

// The band that a cut leaves.
fn band_after(before: Band, step: Step, order: Order, cut: Cut) -> Band {
    var band = before;
    if cut.is_empty {
        return band;
    }
    if step.kind == STEP_TYPICAL_P {
        band = overlap(band, band_around(order.f, order.centre, bitcast<f32>(~cut.last.key) + TYPICAL_TIE));
    } else if step.kind == STEP_XTC {
        band.first = cut.last;
    } else {
        band.last = earlier(band.last, rank_if(has(step.flags, STEP_KEEPS_TIES), all_at(cut.last.key), cut.last));
    }
    return band;
}

fn wanted_by(step: Step, totals: Totals) -> Wide {
    // XTC cuts at the last undecided token.
    return wide_if(step.kind == STEP_XTC, WIDE_MAX, wide_of(select(max(step.value - 1.0, 0.0), step.value * totals.mass, cuts_by_mass(step))));
}

fn add_to_runs(runs: vec4u, weights: vec4f, listed: bool) {
    var slots = runs;
    var amounts = wide4_of(weights);
    if !listed {
        // A quad of the row lies in one run.
        let sum = wide_sum(weights);
        slots = vec4(min_of(runs), vec3(NOWHERE));
        amounts = Wide4(vec4(sum.low), vec4(sum.high));
    }
    add_to_slots(slots, amounts);
}

struct Narrowed {
    band: Band,
    // What this lane's run keeps.
    run: Weighed,
}

// `sure` is this lane's run of sure tokens.
fn narrow(lane: u32, job_ix: u32, row: Row, state: State, step: Step, f: Falloff, sure: Weighed) -> Narrowed {
    let order = Order(f, cuts_by_mass(step), step.kind == STEP_TYPICAL_P, state.totals.mean);
    let wanted = wanted_by(step, state.totals);
    let sure_amount = running_sum(lane, wide_if(order.by_mass, sure.mass, wide_of(f32(sure.count)))).total;
    if lane == 0u && step.kind != STEP_XTC && wide_less(wanted, sure_amount) {
        // The bracket missed, with too many sure tokens. That is handled as an overflow is.
        atomicStore(&sh_pending, NOWHERE);
    }
    let count = workgroupUniformLoad(&sh_pending);
    let fits = count <= params.list_capacity;

    var pending = Pending(row, count, state.band);
    var goal = Goal(wide_sub(wanted, sure_amount), wanted, !precedes(state.maybe.last, state.band.last) && !precedes(state.band.first, state.maybe.first));
    if step.kind == STEP_XTC {
        pending.band = state.maybe;
        goal = Goal(wanted, wanted, true);
    }
    let first = later(rank_if(fits, state.sure.last, FIRST_RANK), Rank(state.top, 0u));
    let window = window_between(order, first, rank_if(fits, state.maybe.last, pending.band.last));
    let cut = find_cut(lane, pending, fits, order, window, goal);

    // Loading the band again leaves the registers to the search.
    var narrowed = Narrowed(band_after(states[job_ix].band, step, order, cut), Weighed());
    if !drops_top(step) {
        clear_slots(lane);
        var quad = lane;
        loop {
            let tokens = within(pending_tokens(pending, cut.listed, quad), narrowed.band);
            let kept = tokens.keys != vec4(KEY_NONE);
            let d = distances(f, tokens.keys);
            add_to_runs(select(vec4(NOWHERE), tokens.ids >> vec4(run_shift()), kept), exp2(-d), cut.listed);
            narrowed.run.count += sum_of(vec4u(kept));
            narrowed.run.moment = wide_add(narrowed.run.moment, wide_sum(exp2(-d) * d));
            continuing {
                quad += LANES;
                break if quad >= pending_quads(pending, cut.listed);
            }
        }
        narrowed.run.mass = slot_total(lane);
        if cut.listed {
            let run = narrowed.run;
            narrowed.run = Weighed(wide_add(run.mass, sure.mass), wide_add(run.moment, sure.moment), run.count + sure.count);
        }
    }
    return narrowed;
}

fn end_pass(lane: u32, job_ix: u32, job: Job, from_state: State, ix: u32, step: Step, known_top: u32) -> Verdict {
    var state = from_state;
    let peaks = band_peaks(job, state);
    var top = known_top;
    if top == KEY_NONE {
        top = top_of(best_peaks(lane, peaks, ABOVE_NAN));
    }
    if has_failed(top) {
        return failure(lane, top);
    }
    state.top = top;
    state.band.last = earlier(state.band.last, all_at(lowest_key_beside(top)));

    let scale = scale_of(step, state);
    let f = falloff(top, scale);
    let with_moments = CUTS && has(step.flags, STEP_WITH_MOMENTS);
    var run = weigh_run(lane, Summaries(job.area, peaks, job.area + params.weights_at, true, with_moments), f);
    if CUTS && cuts(step) {
        let narrowed = narrow(lane, job_ix, row_of(job), state, step, f, run);
        state.band = narrowed.band;
        run = narrowed.run;
    }
    add_to_totals(run);
    let runs = running_sum(lane, run.mass);
    state.totals = totals_under(top);

    let next = ix + u32(step.kind != STEP_DRAW);
    if steps[next].kind == STEP_DRAW {
        let drawn = draw(lane, Urn(row_of(job), state.band, f), runs, steps[next].value);
        let outcome = Outcome(STATUS_OK, drawn.token, drawn.weight / state.totals.mass, state.totals.count);
        storageBarrier();
        return Verdict(drawn.held, outcome, Kept(state.band, top, scale, state.totals.mass));
    }
    storageBarrier();
    if lane == 0u {
        states[job_ix].step = next;
        states[job_ix].band = state.band;
        states[job_ix].totals = state.totals;
        states[job_ix].top = select(top, KEY_NONE, drops_top(step));
        states[job_ix].rebased = states[job_ix].rebased | u32(drops_top(step));
    }
    return Verdict();
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    // Barriers follow, so what steers them must be known to be the same in every lane.
    if lane == 0u {
        atomicStore(&sh_step, state.step);
        atomicStore(&sh_known_top, state.top);
        if CUTS {
            atomicStore(&sh_pending, atomicLoad(&counters[job_ix]));
        }
        clear_survey();
    }
    storageBarrier();
    let ix = workgroupUniformLoad(&sh_step);
    let known_top = workgroupUniformLoad(&sh_known_top);
    let step = steps[ix];
    if ix != NO_STEP {
        conclude(job_ix, jobs[job_ix], end_pass(lane, job_ix, job, state, ix, step, known_top));
    }
}
