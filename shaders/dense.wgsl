// Writes one f32 for every token of a finished job: its scaled logit, masked logit or probability.
// import arithmetic
// import probability

const BITS_NAN = 0x7fc00000u;

// The host leaves the temperature's exponent and mantissa in `filter_scale`.
fn scaled_bits(job: Job, key: u32) -> u32 {
    let logit = bits_of_keys(vec4(key)).x;
    let quotient = over((logit & MANTISSA) | BITS_ONE, bitcast<u32>(job.filter_scale.mantissa));
    let scaled = shifted(quotient | (logit & SIGN_BIT), exponent_of(logit) - 127 - job.filter_scale.exponent);
    return select(logit, scaled, key != KEY_NONE && key < KEY_INF && exponent_of(logit) != 0);
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    let row = row_of(job);
    let chunk = open_chunk(row, id.x);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let ids = ids_of_quad(quad_of_chunk(id.x, nth));
        let keys = chunk_keys(row, chunk, nth);
        var bits = bits_of_keys(kept_keys(state, keys, ids));
        if params.output_kind == OUTPUT_PROBABILITIES {
            bits = bitcast<vec4u>(probabilities(job, state, keys, ids));
        } else if params.output_kind == OUTPUT_SCALED {
            let front = vec2(scaled_bits(job, keys.x), scaled_bits(job, keys.y));
            bits = vec4(front, scaled_bits(job, keys.z), scaled_bits(job, keys.w));
            bits = select(bits, vec4(BITS_NAN), keys > vec4(KEY_INF));
        }
        let at = params.output_at + job.slot * params.vocab + ids;
        if ids.x < params.vocab { output[at.x] = bits.x; }
        if ids.y < params.vocab { output[at.y] = bits.y; }
        if ids.z < params.vocab { output[at.z] = bits.z; }
        if ids.w < params.vocab { output[at.w] = bits.w; }
    }
}
