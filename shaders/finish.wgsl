// One workgroup a job. Ends a round: finds the exact cutoff, weighs the band tile by tile, and
// after the last round draws the token. A job with no filter comes straight here to be drawn.
// import cut
// import draw
// import outcome
// import survey

// Deviations this close, in bits, are ties for typical-p: 1e-5 nats.
const TYPICAL_TIE = 1e-5 * LOG2_E;

// Neighbouring chunks that one invocation adds up before it touches the tally.
const CHUNKS_AT_ONCE = 8u;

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

// Tallies, by tile, what the chunks' sums hold. In the first `tied_tiles` tiles every undecided
// token holds `tied_key` and is kept.
fn tally_chunks(lane: u32, area: u32, top: u32, f: Falloff, with_moments: bool, tied_tiles: u32, tied_key: u32) {
    let tied_distance = distance_of(f, tied_key);
    let tied_weight = weight_of(f, tied_key);
    var count = 0u;
    var moment = vec2(0u);
    for (var first = lane * CHUNKS_AT_ONCE; first < params.chunks; first += LANES * CHUNKS_AT_ONCE) {
        var mass = vec2(0u);
        var ties = 0u;
        for (var chunk = first; chunk < first + CHUNKS_AT_ONCE; chunk++) {
            let sum = sum_of_chunk(area, chunk);
            let peak = peak_of(area, chunk).x;
            let peak_weight = weight_of(f, peak);
            let weight = chunk_mass(peak_weight, sum);
            mass = wide_add(mass, wide_of(weight));
            count += chunk_count(top, peak, sum);
            ties += sum.extra / 128u;
            if BANDS && with_moments {
                let own = peak_weight * (f32(scratch[area + params.moments_at + chunk].x) / CHUNK_ONE);
                moment = wide_add(moment, wide_add(wide_of(own), wide_of(weight * distance_of(f, peak))));
            }
        }
        let tile = first / TILE_CHUNKS;
        ties = select(0u, ties, tile < tied_tiles);
        count += ties;
        moment = wide_add(moment, wide_times(wide_of(tied_weight * tied_distance), ties));
        tally_add(tile, wide_add(mass, wide_times(wide_of(tied_weight), ties)));
    }
    atomicAdd(&sh_totals[TOTAL_COUNT], count);
    if BANDS {
        add_wide_total(TOTAL_MOMENT, moment);
    }
}

// Tallies, by tile, the undecided tokens that made the band.
fn tally_pending(lane: u32, row: Row, state: State, pending: Pending, band: Band, f: Falloff) {
    var count = 0u;
    var moment = vec2(0u);
    for (var quad = pending.begin + lane; quad < pending.end; quad += LANES) {
        let tokens = pending_tokens(row, state, pending, quad);
        let keys = keys_in_band(band, tokens.keys, tokens.ids);
        let kept = keys != vec4(KEY_NONE);
        let d = distances(f, keys);
        let amounts = wide4_of(weights_at(d));
        tally_each(kept, tokens.ids / TILE_TOKENS, amounts);
        count += sum_of(vec4u(kept));
        moment = wide_add(moment, wide_sum(wide4_of(weights_at(d) * d)));
    }
    atomicAdd(&sh_totals[TOTAL_COUNT], count);
    if BANDS {
        add_wide_total(TOTAL_MOMENT, moment);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    var state = states[job_ix];
    // Barriers follow, so what steers them must be known to be the same in every invocation.
    if lane == 0u {
        var found = vec3(0u);
        if state.steps != 0u && state.steps != STEP_DRAW {
            let own = &counters[job_ix];
            found = vec3(atomicLoad(&(*own).listed), atomicLoad(&(*own).lowest), atomicLoad(&(*own).highest));
        }
        sh_round = vec4(found, state.steps);
    }
    storageBarrier();
    let this_round = workgroupUniformLoad(&sh_round);
    let this_step = current_step(this_round.w);
    let steps_left = this_round.w & ~this_step;
    let draws = (steps_left & ~STEP_DRAW) == 0u;
    if this_step != 0u {
        clear_totals(lane);
        var cut = Cut(vec2(0u), Pending(true, 0u, 0u, 0u));
        if this_round.x != 0u {
            cut = find_cut(lane, job, state, this_step, this_round.xyz);
        }
        let band = narrowed_band(job, state, this_step, cut.at, this_round.x != 0u);
        if BANDS && has(this_step, STEPS_REBASING) {
            state.top = top_key(best_peak(lane, job.area));
        }

        // A step that lowers the band's start leaves the weighing to the round after it.
        let f = falloff(state.top, round_scale(job, this_round.w));
        var tile: Crossing;
        if !has(this_step, STEP_TYPICAL | STEP_XTC) {
            tally_clear(lane);
            let tied_tiles = cut.pending.begin / TILE_QUADS;
            tally_chunks(lane, job.area, state.top, f, !draws, tied_tiles, cut.at.x);
            tally_pending(lane, row_of(job), state, cut.pending, band, f);
            tile = tally_find(lane, params.chunks / TILE_CHUNKS, Goal(vec2(0u), job.u));
        }
        var token = 0u;
        if draws {
            token = draw_in_tile(lane, row_of(job), band, f, tile);
        }

        if lane == 0u {
            state.band = band;
            state.steps = steps_left;
            state.mass = tile.total;
            state.count = atomicLoad(&sh_totals[TOTAL_COUNT]);
            let mass = max(float_of(tile.total), 1.0);
            state.mean = float_of(wide_total(TOTAL_MOMENT)) / mass;
            state.zoom = zoom_for(job, state);
            states[job_ix] = state;
            if draws {
                conclude(job_ix, STATUS_OK, token, weight_of(f, key_of(row_of(job), token)) / mass, state.count);
            }
        }
    }
}
