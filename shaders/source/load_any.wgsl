// Rows of any type and alignment, for the kernels that read too few tokens to be worth a variant
// for each. Whoever imports this supplies `fn logit_word(source: Source, at: u32) -> u32`.
// import source/guidance
// import shared/tiles

// One for 16-bit logits, which lie two in a word, and zero for f32.
fn halves_of(source: Source) -> u32 {
    return u32(source.dtype != DTYPE_F32);
}

// The word that holds each token. Every quad lies in its words as the row's first does, so a lane
// works out little for each.
fn words_of_quad(source: Source, quad: u32) -> vec4u {
    let halves = halves_of(source);
    let first_words = (source.start + ids_of_quad(0u)) >> vec4(halves);
    let at = min(first_words + (quad << (2u - halves)), vec4((source.start + params.vocab - 1u) >> halves));
    let front = vec2(logit_word(source, at.x), logit_word(source, at.y));
    return vec4(front, logit_word(source, at.z), logit_word(source, at.w));
}

// An even element is in the lower half.
fn raw_of_words(source: Source, words: vec4u) -> vec4u {
    return words << (16u * (~(source.start + ids_of_quad(0u)) & vec4(halves_of(source))));
}

fn stored_quad(source: Source, quad: u32) -> vec4u {
    return raw_of_words(source, words_of_quad(source, quad));
}

fn stored_token(source: Source, id: u32) -> u32 {
    let element = source.start + min(id, params.vocab - 1u);
    return logit_word(source, element >> halves_of(source)) << (16u * (~element & halves_of(source)));
}
