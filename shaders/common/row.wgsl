// A row as the filters see it: the logits under the overlay that `mask` and `penalize` built.
// Every kernel reads tokens through here, so none of them knows about masks or penalties.
// import raw
// import scratch
// import weights

struct Row {
    start: u32,
    area: u32,
    edited: bool,
    // REPORT kernels see nothing outside it.
    visible: Band,
}

struct Chunk {
    ix: u32,
    // A bit for each token.
    allowed: vec2u,
    // A bit for each quad whose keys are replaced, and the first of those replacements.
    patched: vec2u,
}

fn row_of(job: Job) -> Row {
    return Row(job.start, job.area, has(job.flags, FLAG_EDITED), WHOLE_ROW);
}

fn open_chunk(row: Row, ix: u32) -> Chunk {
    var chunk = Chunk(ix, vec2(0xffffffffu), vec2(0u));
    if EDITS {
        if row.edited {
            let at = row.area + params.overlay_at + 2u * ix;
            chunk.allowed = scratch[at];
            chunk.patched = scratch[at + 1u];
        }
    }
    return chunk;
}

fn chunk_keys(row: Row, chunk: Chunk, nth: u32) -> vec4u {
    let quad = quad_of_chunk(chunk.ix, nth);
    var keys = raw_keys(row.start, quad);
    if EDITS {
        let bit = 1u << nth;
        if has(chunk.patched.x, bit) {
            let patch_ix = chunk.patched.y + countOneBits(chunk.patched.x & (bit - 1u));
            let at = row.area + params.patches_at + 2u * patch_ix;
            keys = vec4(scratch[at], scratch[at + 1u]);
        }
        let allowed = select(chunk.allowed.x, chunk.allowed.y, nth >= 8u) >> (4u * (nth % 8u));
        keys = select(keys, vec4(KEY_NONE), (vec4(allowed) & vec4(1u, 2u, 4u, 8u)) == vec4(0u));
    }
    if REPORT && FINAL {
        keys = keys_in_band(row.visible, keys, ids_of_quad(quad));
    } else if REPORT {
        keys = select(keys, vec4(KEY_NONE), keys > vec4(KEY_INF));
    }
    return keys;
}

fn quad_keys(row: Row, quad: u32) -> vec4u {
    return chunk_keys(row, open_chunk(row, chunk_of_quad(quad)), nth_in_chunk(quad));
}

fn key_of(row: Row, id: u32) -> u32 {
    return quad_keys(row, id / 4u)[id % 4u];
}

// The row that logprobs are taken from: the kept tokens, or the raw logits without their NaNs.
fn reported_row(job: Job, kept: Band) -> Row {
    var row = row_of(job);
    if has(job.flags, FLAG_RAW_LOGPROBS) {
        row.edited = false;
    } else {
        row.visible = kept;
    }
    return row;
}

fn reported_scale(job: Job) -> Scale {
    if has(job.flags, FLAG_RAW_LOGPROBS) {
        return Scale(0, LOG2_E);
    }
    return job.draw_scale;
}
