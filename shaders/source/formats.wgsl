// The three types of logit, as f32 bits. A 16-bit value comes in the upper half of a word, over
// anything at all, so that the words of every type order in the same way.
// import shared/keys

fn widen(dtype: u32, raw: vec4u) -> vec4u {
    let upper = raw & vec4(select(0xffff0000u, 0xffffffffu, dtype == DTYPE_F32));
    if dtype != DTYPE_F16 {
        return upper;
    }
    // `unpack2x16float` may lose subnormals and infinities.
    let magnitude = bitcast<vec4i>(upper & vec4(~SIGN_BIT)) >> vec4(3u);
    let normal = select(magnitude + (112 << 23u), magnitude | vec4(255 << 23u), magnitude >= vec4(31 << 23u));
    let subnormal = bitcast<vec4i>(vec4f(magnitude) * 0x1p-37f);
    let widened = select(normal, subnormal, magnitude < vec4(1 << 23u));
    return bitcast<vec4u>(widened) | (upper & vec4(SIGN_BIT));
}

fn spread_halves(packed: vec2u) -> vec4u {
    return vec4(packed.x << 16u, packed.x, packed.y << 16u, packed.y);
}

// Where a row of logits is.
struct Source {
    // In elements.
    start: u32,
    dtype: u32,
    of_draft_model: bool,
}
