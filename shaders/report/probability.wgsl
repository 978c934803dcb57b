// A finished job's final distribution.
// import shared/weights
// import source/row

// A failed job keeps no token.
fn kept_keys(kept: Kept, tokens: Tokens) -> vec4u {
    return only(tokens, each_in(tokens, kept.band) & vec4(kept.status == STATUS_OK)).keys;
}

fn probabilities(job: Job, kept: Kept, tokens: Tokens) -> vec4f {
    if has(job.flags, FLAG_PROBABILITIES) {
        // The row is a distribution already. One that `vet` will refuse must still give finite floats.
        let values = values_of(clamp(tokens.keys, vec4(KEY_ZERO), vec4(KEY_INF - 1u)));
        return select(vec4(0.0), values, tokens.keys <= vec4(KEY_INF));
    }
    return weights(falloff(kept.top, kept.scale), kept_keys(kept, tokens)) / max(kept.mass, 1.0);
}

fn probability_of(job: Job, kept: Kept, id: u32) -> f32 {
    let key = select(KEY_NONE, key_of(row_of(job), min(id, params.vocab - 1u)), id < params.vocab);
    return probabilities(job, kept, Tokens(vec4(key), vec4(id))).x;
}
