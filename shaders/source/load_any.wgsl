// Rows of any type and alignment, for the kernels that read too few tokens to be worth a variant
// for each. `logit_word` comes from `one_model` or `two_models`.
// import source/formats
// import shared/tiles

fn load_tokens(source: Source, ids: vec4u) -> vec4u {
    let halves = vec4(u32(source.dtype != DTYPE_F32));
    let elements = source.start + min(ids, vec4(params.vocab - 1u));
    let at = elements >> halves;
    let front = vec2(logit_word(source, at.x), logit_word(source, at.y));
    let loaded = vec4(front, logit_word(source, at.z), logit_word(source, at.w));
    return widen(source.dtype, loaded << (16u * (~elements & halves)));
}

fn load_quad(source: Source, quad: u32) -> vec4u {
    return load_tokens(source, ids_of_quad(quad));
}

fn load_token(source: Source, id: u32) -> u32 {
    return load_tokens(source, vec4(id)).x;
}
