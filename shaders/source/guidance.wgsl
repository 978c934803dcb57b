// What a loader finds stored, as the kernels load it. Under `GUIDES` that is the bits of the f32
// u + scale * (c - u), where c is the row and u the unconditional one.
// import source/formats

fn unconditional_of(source: Source) -> Source {
    var unconditional = source;
    unconditional.start = params.logits_at + source.guidance.start;
    return unconditional;
}

// Where either logit is infinite the row's own stands, and a NaN in either is a NaN.
fn guided(source: Source, stored_own: vec4u, stored_unconditional: vec4u) -> vec4u {
    // The sum is made at a quarter of its size, where nothing overflows. Those quarters are exact,
    // and the clamps and the pin keep a compiler from regrouping the rest.
    const LARGEST_QUARTER = 0x1.fffffep125f;
    let own = widen(source.dtype, stored_own);
    let unconditional = widen(source.dtype, stored_unconditional);
    let unconditional_size = unconditional & vec4(~SIGN_BIT);
    let are_finite = max(own & vec4(~SIGN_BIT), unconditional_size) < vec4(BITS_INF);
    let c = 0.25 * bitcast<vec4f>(select(vec4(0u), own, are_finite));
    let u = 0.25 * bitcast<vec4f>(select(vec4(0u), unconditional, are_finite));
    let lead = clamp(c - u, vec4(-source.guidance.widest_lead), vec4(source.guidance.widest_lead));
    let quarter = clamp(u + pinned4(source.guidance.scale * lead), vec4(-LARGEST_QUARTER), vec4(LARGEST_QUARTER));
    let otherwise = select(own, unconditional, unconditional_size > vec4(BITS_INF));
    return select(own, select(otherwise, bitcast<vec4u>(4.0 * quarter), are_finite), source.is_guided);
}

fn load_raw_quad(source: Source, quad: u32) -> vec4u {
    var raw = stored_quad(source, quad);
    if GUIDES {
        raw = guided(source, raw, stored_quad(unconditional_of(source), quad));
    }
    return raw;
}

fn load_raw_token(source: Source, id: u32) -> u32 {
    var raw = stored_token(source, id);
    if GUIDES {
        raw = guided(source, vec4(raw), vec4(stored_token(unconditional_of(source), id))).x;
    }
    return raw;
}
