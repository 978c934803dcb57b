// Weighs the tokens that a round is sure to keep, and lists the undecided ones.
// An invocation takes whole chunks. A chunk whose peak is out of reach is not read.
// import rounds
// import row

// The band's start has moved down, so weights must be measured from what is left.
fn find_peak(row: Row, chunk: Chunk, band: Band) -> vec2u {
    var peak = vec2(KEY_NONE, LAST_ID);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let ids = ids_of_quad(quad_of_chunk(chunk.ix, nth));
        let keys = keys_in_band(band, chunk_keys(row, chunk, nth), ids);
        let key = max_of(keys);
        peak = earlier(peak, vec2(key, min_of(select(vec4(LAST_ID), ids, keys == vec4(key)))));
    }
    return peak;
}

// `quads` has a bit for each quad that holds undecided tokens. They are listed if there is room.
fn list_undecided(job_ix: u32, row: Row, chunk: Chunk, state: State, quads: u32, count: u32) {
    var at = atomicAdd(&counters[job_ix].listed, count);
    let fits = at + count <= params.list_capacity;
    // Each is replaced by a key that is found, unless the range holds just one.
    var lowest = state.maybe.y;
    var highest = state.maybe.x;
    for (var left = select(0u, quads, fits || lowest != highest); left != 0u; left &= left - 1u) {
        let nth = firstTrailingBit(left);
        let ids = ids_of_quad(quad_of_chunk(chunk.ix, nth));
        let keys = keys_in_round(state.band, chunk_keys(row, chunk, nth), ids);
        let undecided = each_undecided(state, keys);
        lowest = min(lowest, min_of(select(vec4(KEY_INF), keys, undecided)));
        highest = max(highest, max_of(select(vec4(KEY_NONE), keys, undecided)));
        for (var places = select(0u, bits_of(undecided), fits); places != 0u; places &= places - 1u) {
            let place = firstTrailingBit(places);
            scratch[row.area + params.list_at + at] = vec2(keys[place], ids.x + place);
            at++;
        }
    }
    atomicMin(&counters[job_ix].lowest, lowest);
    atomicMax(&counters[job_ix].highest, highest);
}

fn gather_chunk(job_ix: u32, row: Row, state: State, scale: Scale, ix: u32) {
    let chunk = open_chunk(row, ix);
    var peak = peak_of(row.area, ix);
    let in_reach = peak.x >= state.maybe.x && !precedes(state.band.last, peak);
    if BANDS && has(current_step(state.steps), STEPS_REBASING) && precedes(peak, state.band.first) {
        peak = find_peak(row, chunk, state.band);
        scratch[row.area + ix] = peak;
    }

    let f = falloff(peak.x, scale);
    var weight = 0u;
    var moment = 0u;
    var count = 0u;
    var pending = 0u;
    var pending_quads = 0u;
    for (var nth = 0u; nth < select(0u, CHUNK_QUADS, in_reach); nth++) {
        let keys = keys_in_round(state.band, chunk_keys(row, chunk, nth), ids_of_quad(quad_of_chunk(ix, nth)));
        let sure = each_within(keys, state.sure);
        let d = select(vec4(FAR), distances(f, keys), sure);
        weight += weight_units(d);
        count += sum_of(vec4u(sure));
        if BANDS {
            moment += moment_units(d);
        }
        let undecided = sum_of(vec4u(each_undecided(state, keys)));
        pending += undecided;
        pending_quads |= min(undecided, 1u) << nth;
    }

    store_sum(row.area, ix, ChunkSum(weight, count, pending));
    if BANDS {
        scratch[row.area + params.moments_at + ix] = vec2(moment, 0u);
    }
    if pending != 0u {
        list_undecided(job_ix, row, chunk, state, pending_quads, pending);
    }
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    if has(state.steps, ~STEP_DRAW) {
        let row = row_of(job);
        let scale = round_scale(job, state.steps);
        for (var ix = id.x; ix < params.chunks; ix += grid.x * TILE_CHUNKS) {
            gather_chunk(job_ix, row, state, scale, ix);
        }
    }
}
