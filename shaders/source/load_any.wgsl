// Rows of any type and alignment, for the kernels that read too few tokens to be worth a variant
// for each. Whoever imports this supplies `fn logit_word(source: Source, at: u32) -> u32`.
// import source/guidance
// import shared/tiles

fn stored_tokens(source: Source, ids: vec4u) -> vec4u {
    // One for 16-bit logits, which lie two in a word, and zero for f32.
    let halves = vec4(u32(source.dtype != DTYPE_F32));
    let elements = source.start + min(ids, vec4(params.vocab - 1u));
    let at = elements >> halves;
    let front = vec2(logit_word(source, at.x), logit_word(source, at.y));
    let loaded = vec4(front, logit_word(source, at.z), logit_word(source, at.w));
    // An even element is in the lower half.
    return loaded << (16u * (~elements & halves));
}

fn stored_quad(source: Source, quad: u32) -> vec4u {
    return stored_tokens(source, ids_of_quad(quad));
}

fn stored_token(source: Source, id: u32) -> u32 {
    return stored_tokens(source, vec4(id)).x;
}
