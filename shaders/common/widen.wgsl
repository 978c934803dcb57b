// Four f16 or bf16 values as f32 bits. `unpack2x16float` may lose subnormals and infinities.

fn widen(packed: vec2u) -> vec4u {
    let upper = vec4(packed.x << 16u, packed.x & 0xffff0000u, packed.y << 16u, packed.y & 0xffff0000u);
    if BF16 {
        return upper;
    }
    let magnitude = bitcast<vec4i>(upper & vec4(0x7fffffffu)) >> vec4(3u);
    let rebias = select(vec4(112 << 23u), vec4(224 << 23u), magnitude >= vec4(31 << 23u));
    let subnormal = bitcast<vec4i>(vec4f(magnitude) * 0x1p-37f);
    let widened = select(magnitude + rebias, subnormal, magnitude < vec4(1 << 23u));
    return bitcast<vec4u>(widened) | (upper & vec4(0x80000000u));
}
