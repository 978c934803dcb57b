// Rows of any type and alignment, for the kernels that read too few tokens to be worth a variant
// for each. Whoever imports this supplies `fn logit_word(source: Source, at: u32) -> u32`.
// import source/formats
// import source/guidance
// import shared/tiles

fn load_from(start: u32, source: Source, ids: vec4u) -> vec4u {
    // One for 16-bit logits, which lie two in a word, and zero for f32.
    let halves = vec4(u32(source.dtype != DTYPE_F32));
    let elements = start + min(ids, vec4(params.vocab - 1u));
    let at = elements >> halves;
    let front = vec2(logit_word(source, at.x), logit_word(source, at.y));
    let loaded = vec4(front, logit_word(source, at.z), logit_word(source, at.w));
    // An even element is in the lower half.
    return loaded << (16u * (~elements & halves));
}

fn load_raw_tokens(source: Source, ids: vec4u) -> vec4u {
    var raw = load_from(source.start, source, ids);
    if GUIDES {
        let own = widen(source.dtype, raw);
        let unconditional = widen(source.dtype, load_from(source.guidance.start, source, ids));
        raw = select(own, guided(own, unconditional, source.guidance), source.is_guided);
    }
    return raw;
}

fn load_raw_quad(source: Source, quad: u32) -> vec4u {
    return load_raw_tokens(source, ids_of_quad(quad));
}

fn load_raw_token(source: Source, id: u32) -> u32 {
    return load_raw_tokens(source, vec4(id)).x;
}
