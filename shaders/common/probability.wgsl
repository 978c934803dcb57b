// A finished job's final distribution.
// import row
// import weights

// The keys, with KEY_NONE for each token that is not kept. A failed job keeps none.
fn kept_keys(state: State, keys: vec4u, ids: vec4u) -> vec4u {
    return select(vec4(KEY_NONE), keys_in_band(state.band, keys, ids), state.status == STATUS_OK);
}

fn probabilities(job: Job, state: State, keys: vec4u, ids: vec4u) -> vec4f {
    if has(job.flags, FLAG_PROBABILITIES) {
        // The row is a distribution already. NaN and negative values count as zero.
        return select(vec4(0.0), values_of(clamp(keys, vec4(KEY_ZERO), vec4(KEY_INF - 1u))), keys <= vec4(KEY_INF));
    }
    return weights(falloff(state.top, job.draw_scale), kept_keys(state, keys, ids)) / max(float_of(state.mass), 1.0);
}

fn probability_of(job: Job, state: State, id: u32) -> f32 {
    let key = select(KEY_NONE, key_of(row_of(job), min(id, params.vocab - 1u)), id < params.vocab);
    return probabilities(job, state, vec4(key), vec4(id)).x;
}
