// One workgroup a job. Ends a round: finds the exact cutoff, weighs the band tile by tile, and
// after the last round draws the token. A job with no filter comes straight here to be drawn.
// import cut
// import draw
// import outcome

// Deviations this close, in bits, are ties for typical-p: 1e-5 nats.
const TYPICAL_TIE = 1e-5 * LOG2_E;

var<workgroup> sh_round: vec4u;

// The band that the round's step leaves.
fn narrowed_band(job: Job, state: State, this_step: u32, cut: vec2u, was_cut: bool) -> Band {
    var band = state.band;
    if BANDS && this_step == STEP_TYPICAL {
        let radius = bitcast<f32>(cut.x) + TYPICAL_TIE;
        let f = falloff(state.top, job.filter_scale);
        let keys = lowest_keys_under(f, state.top, state.mean, 1.0, vec2(radius, -radius).xyxy);
        band = Band(vec2(keys.y - 1u, 0u), earlier(band.last, vec2(keys.x, LAST_ID)));
    } else if BANDS && this_step == STEP_XTC {
        band.first = select(band.first, cut, was_cut);
    } else if this_step != STEP_DRAW {
        band.last = earlier(band.last, select(vec2(state.sure.x, LAST_ID), cut, was_cut));
    }
    return band;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    var state = states[job_ix];
    // Barriers follow, so what steers them must be known to be the same in every invocation.
    if lane == 0u {
        var found = vec3(0u);
        if CUTS && has(state.steps, ~STEP_DRAW) {
            let own = &counters[job_ix];
            found = vec3(atomicLoad(&(*own).listed), atomicLoad(&(*own).lowest), atomicLoad(&(*own).highest));
        }
        sh_round = vec4(found, state.steps);
    }
    storageBarrier();
    let this_round = workgroupUniformLoad(&sh_round);
    let this_step = current_step(this_round.w);
    let draws = !has(this_round.w, ~(this_step | STEP_DRAW));
    if this_step != 0u {
        clear_totals(lane);
        if BANDS && has(this_step, STEPS_REBASING) {
            state.top = top_key(best_peak(lane, job.area));
        }
        let cut = find_cut(lane, job, state, this_round.w, select(vec3(0u), this_round.xyz, CUTS));
        state.band = narrowed_band(job, state, this_step, cut.last, CUTS && this_round.x != 0u);
        state.steps = select(this_round.w & ~this_step, 0u, draws);
        state.mass = cut.tile.total;

        var drawn = Drawn(lane == 0u, 0u, 0.0);
        if draws {
            drawn = draw_in_tile(lane, row_of(job), state.band, falloff(state.top, job.draw_scale), cut.tile);
        }
        if drawn.held {
            let count = atomicLoad(&sh_totals[TOTAL_COUNT]);
            let mass = max(float_of(state.mass), 1.0);
            states[job_ix].band.last = state.band.last;
            states[job_ix].steps = state.steps;
            states[job_ix].mass = state.mass;
            if BANDS {
                states[job_ix].band.first = state.band.first;
                states[job_ix].top = state.top;
                states[job_ix].mean = float_of(wide_total(TOTAL_MOMENT)) / mass;
            }
            if draws {
                conclude(job_ix, STATUS_OK, drawn.token, drawn.weight / mass, count);
            } else if CUTS {
                states[job_ix].zoom = zoom_for(job, state, count);
            }
        }
    }
}
