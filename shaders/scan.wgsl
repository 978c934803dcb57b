// Reads the row once and leaves each chunk's peak and, under WEIGHS, its weight and count.
// One invocation a chunk, with no barrier and no atomic.
//
// Under REPORT it reads the row that logprobs come from, and counts only the tokens that rank
// before the drawn one.
// import row
// import weights

// Enough loads in flight to hide their latency when one row is all the work there is.
const QUADS_AT_ONCE = 4u;

struct Running {
    // For each of a quad's four places, the highest key so far and the first quad that held it.
    keys: vec4u,
    nths: vec4u,
    // One under the lowest key, so that KEY_NONE wraps round and is passed over.
    under_lowest: vec4u,
    counts: vec4u,
}

fn take(running: ptr<function, Running>, row: Row, chunk: Chunk, nth: u32, drawn: vec2u) -> vec4u {
    let keys = chunk_keys(row, chunk, nth);
    (*running).nths = select((*running).nths, vec4(nth), keys > (*running).keys);
    (*running).keys = max((*running).keys, keys);
    if REPORT {
        (*running).counts += vec4u(each_precedes(keys, ids_of_quad(quad_of_chunk(chunk.ix, nth)), drawn));
    } else if WEIGHS {
        (*running).counts += min(keys, vec4(1u));
        (*running).under_lowest = min((*running).under_lowest, keys - 1u);
    }
    return keys;
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    var row = row_of(job);
    var weighs = has(job.flags, FLAG_WEIGHS);
    var scale = job.filter_scale;
    var drawn = vec2(0u);
    if REPORT {
        if !has(job.flags, FLAG_LOGPROBS) || states[job_ix].status != STATUS_OK {
            return;
        }
        row = reported_row(job, states[job_ix].band);
        weighs = true;
        scale = job.draw_scale;
        if has(job.flags, FLAG_RAW_LOGPROBS) {
            scale = Scale(0, LOG2_E);
        }
        drawn = vec2(key_of(row, states[job_ix].token), states[job_ix].token);
    }

    let chunk = open_chunk(row, id.x);
    var running = Running(vec4(KEY_NONE), vec4(0u), vec4(LAST_ID), vec4(0u));
    var peak = KEY_NONE;
    var weight = 0u;
    for (var nth = 0u; nth < CHUNK_QUADS; nth += QUADS_AT_ONCE) {
        let a = take(&running, row, chunk, nth, drawn);
        let b = take(&running, row, chunk, nth + 1u, drawn);
        let c = take(&running, row, chunk, nth + 2u, drawn);
        let d = take(&running, row, chunk, nth + 3u, drawn);
        if WEIGHS && weighs {
            let f = falloff(max_of(running.keys), scale);
            let front = chunk_units(weights(f, a)) + chunk_units(weights(f, b));
            let back = chunk_units(weights(f, c)) + chunk_units(weights(f, d));
            weight = u32(round(f32(weight) * weight_of(f, peak))) + sum_of(front + back);
            peak = max_of(running.keys);
        }
    }

    peak = max_of(running.keys);
    let ids = ids_of_quad(quad_of_chunk(id.x, 0u)) + running.nths * (4u * TILE_CHUNKS);
    scratch[job.area + id.x] = vec2(peak, min_of(select(vec4(LAST_ID), ids, running.keys == vec4(peak))));
    if WEIGHS && weighs {
        let lowest = min(min_of(running.under_lowest), KEY_INF) + 1u;
        store_sum(job.area, id.x, ChunkSum(weight, sum_of(running.counts), lowest));
    }
}
