// Guidance: u + scale * (c - u), on the bits of f32 values, where c is the row and u the unconditional one.
// import shared/floats

// Where either logit is infinite the row's own stands, and a NaN in either is a NaN.
fn guided(own: vec4u, unconditional: vec4u, guidance: Guidance) -> vec4u {
    // The sum is made at a quarter of its size, where nothing overflows.
    const LARGEST_QUARTER = 0x1.fffffep125f;
    let unconditional_size = unconditional & vec4(~SIGN_BIT);
    let are_finite = max(own & vec4(~SIGN_BIT), unconditional_size) < vec4(BITS_INF);
    let c = bitcast<vec4f>(select(vec4(0u), own, are_finite));
    let u = pinned4(0.25 * bitcast<vec4f>(select(vec4(0u), unconditional, are_finite)));
    let lead = clamp(pinned4(0.25 * c - u), vec4(-guidance.widest_lead), vec4(guidance.widest_lead));
    let quarter = clamp(u + pinned4(guidance.scale * lead), vec4(-LARGEST_QUARTER), vec4(LARGEST_QUARTER));
    let otherwise = select(own, unconditional, unconditional_size > vec4(BITS_INF));
    return select(otherwise, bitcast<vec4u>(4.0 * quarter), are_finite);
}
