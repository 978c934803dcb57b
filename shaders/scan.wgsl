// Reads the row once and leaves each chunk's peak. If the job asks, it also leaves the chunk's
// weight, count and span of keys and, under BANDS, its moment for the entropy.
// An invocation takes whole chunks, with no barrier and no atomic.
//
// Under REPORT it reads the row that logprobs come from, and counts only the tokens that rank
// before the drawn one.
// import row
// import weights

// Enough loads in flight to hide their latency when one row is all the work there is.
const QUADS_AT_ONCE = 4u;

struct Summary {
    // The first quad that held the highest key so far.
    peak: u32,
    peak_nth: u32,
    peak_quad: vec4u,
    // One under the lowest key, so that KEY_NONE wraps round and is passed over.
    under_lowest: u32,
    count: u32,
}

fn take(summary: ptr<function, Summary>, row: Row, chunk: Chunk, nth: u32, drawn: vec2u) -> vec4u {
    let keys = chunk_keys(row, chunk, nth);
    let higher = max_of(keys) > (*summary).peak;
    (*summary).peak = max((*summary).peak, max_of(keys));
    (*summary).peak_nth = select((*summary).peak_nth, nth, higher);
    (*summary).peak_quad = select((*summary).peak_quad, keys, higher);
    if REPORT {
        (*summary).count += sum_of(vec4u(each_precedes(keys, ids_of_quad(quad_of_chunk(chunk.ix, nth)), drawn)));
    } else {
        (*summary).count += sum_of(min(keys, vec4(1u)));
        (*summary).under_lowest = min((*summary).under_lowest, min_of(keys - 1u));
    }
    return keys;
}

// A quad's weight, and its sum of weight * distance, in CHUNK_ONE units.
fn weigh(f: Falloff, keys: vec4u) -> vec2u {
    let d = distances(f, keys);
    return vec2(weight_units(d), moment_units(d));
}

fn scan_chunk(row: Row, ix: u32, weighs: bool, scale: Scale, drawn: vec2u) {
    let chunk = open_chunk(row, ix);
    var summary = Summary(KEY_NONE, 0u, vec4(KEY_NONE), LAST_ID, 0u);
    var sums = vec2(0u);
    for (var nth = 0u; nth < CHUNK_QUADS; nth += QUADS_AT_ONCE) {
        let old_peak = summary.peak;
        let a = take(&summary, row, chunk, nth, drawn);
        let b = take(&summary, row, chunk, nth + 1u, drawn);
        let c = take(&summary, row, chunk, nth + 2u, drawn);
        let d = take(&summary, row, chunk, nth + 3u, drawn);
        if weighs {
            // What is summed so far moves under the new peak.
            let f = falloff(summary.peak, scale);
            let moved = vec2f(sums) * weight_of(f, old_peak);
            sums = vec2u(round(moved)) + vec2(0u, u32(round(moved.x * distance_of(f, old_peak))));
            sums += weigh(f, a) + weigh(f, b) + weigh(f, c) + weigh(f, d);
        }
    }

    let place = firstTrailingBit(bits_of(summary.peak_quad == vec4(summary.peak)));
    scratch[row.area + ix] = vec2(summary.peak, 4u * quad_of_chunk(ix, summary.peak_nth) + place);
    if weighs {
        store_sum(row.area, ix, ChunkSum(sums.x, summary.count, span_code(summary.peak, summary.under_lowest + 1u)));
        if BANDS {
            scratch[row.area + params.moments_at + ix] = vec2(sums.y, 0u);
        }
    }
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    var row = row_of(job);
    var scale = job.filter_scale;
    var drawn = vec2(0u);
    if REPORT {
        if !has(job.flags, FLAG_LOGPROBS) || states[job_ix].status != STATUS_OK {
            return;
        }
        row = reported_row(job, states[job_ix].band);
        scale = reported_scale(job);
        drawn = vec2(key_of(row, states[job_ix].token), states[job_ix].token);
    }
    // Two loops, so that the one without weights carries none of their registers or code.
    if REPORT || (WEIGHS && has(job.flags, FLAG_WEIGHS)) {
        for (var ix = id.x; ix < params.chunks; ix += grid.x * TILE_CHUNKS) {
            scan_chunk(row, ix, true, scale, drawn);
        }
    } else {
        for (var ix = id.x; ix < params.chunks; ix += grid.x * TILE_CHUNKS) {
            scan_chunk(row, ix, false, scale, drawn);
        }
    }
}
