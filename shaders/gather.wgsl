// Weighs the tokens that a round is sure to keep, and lists the undecided ones.
// One invocation a chunk. A chunk whose peak is out of reach is not read.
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

// `undecided` has a bit for each quad that holds any.
fn list_undecided(row: Row, chunk: Chunk, state: State, undecided: u32, first_place: u32) {
    var at = row.area + params.list_at + first_place;
    for (var left = undecided; left != 0u; left &= left - 1u) {
        let nth = firstTrailingBit(left);
        let ids = ids_of_quad(quad_of_chunk(chunk.ix, nth));
        let keys = keys_in_band(state.band, chunk_keys(row, chunk, nth), ids);
        var places = sum_of(select(vec4(0u), vec4(1u, 2u, 4u, 8u), each_undecided(state, keys)));
        for (; places != 0u; places &= places - 1u) {
            let place = firstTrailingBit(places);
            scratch[at] = vec2(keys[place], ids.x + place);
            at++;
        }
    }
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    if !has(state.steps, ~STEP_DRAW) {
        return;
    }
    let row = row_of(job);
    let chunk = open_chunk(row, id.x);
    var peak = peak_of(job.area, id.x);
    let in_reach = peak.x >= state.maybe.x && !precedes(state.band.last, peak);
    if BANDS && has(current_step(state.steps), STEPS_REBASING) && precedes(peak, state.band.first) {
        peak = find_peak(row, chunk, state.band);
        scratch[job.area + id.x] = peak;
    }

    let f = falloff(peak.x, round_scale(job, state.steps));
    var weight = vec4(0u);
    var moment = vec4(0u);
    var count = vec4(0u);
    var pending = vec4(0u);
    var pending_quads = 0u;
    var lowest = vec4(KEY_INF);
    var highest = vec4(KEY_NONE);
    for (var nth = 0u; nth < select(0u, CHUNK_QUADS, in_reach); nth++) {
        let keys = keys_in_band(state.band, chunk_keys(row, chunk, nth), ids_of_quad(quad_of_chunk(id.x, nth)));
        let sure = each_between(keys, state.sure);
        let d = distances(f, select(vec4(KEY_NONE), keys, sure));
        let w = weights_at(d);
        weight += chunk_units(w);
        count += vec4u(sure);
        if BANDS {
            moment += chunk_units(w * d);
        }
        let undecided = each_undecided(state, keys);
        pending += vec4u(undecided);
        pending_quads |= u32(any(undecided)) << nth;
        lowest = select(lowest, min(lowest, keys), undecided);
        highest = select(highest, max(highest, keys), undecided);
    }

    let pending_count = sum_of(pending);
    store_sum(job.area, id.x, ChunkSum(sum_of(weight), sum_of(count), pending_count * 128u));
    if BANDS {
        scratch[job.area + params.moments_at + id.x] = vec2(sum_of(moment), 0u);
    }
    if pending_count != 0u {
        atomicMin(&counters[job_ix].lowest, min_of(lowest));
        atomicMax(&counters[job_ix].highest, max_of(highest));
        let first_place = atomicAdd(&counters[job_ix].listed, pending_count);
        if first_place + pending_count <= params.list_capacity {
            list_undecided(row, chunk, state, pending_quads, first_place);
        }
    }
}
