// The three types of logit, as f32 bits. A loader gives *raw* words, which hold a 16-bit value in
// their upper half, over anything at all, so that the words of every type order in the same way.
// import shared/keys

// `unpack2x16float` may lose subnormals and infinities.
fn widen_f16(upper: vec4u) -> vec4u {
    // Its exponent and mantissa, where an f32 has them, and then with an f32's bias.
    const F16_BIAS = 15;
    let magnitude = (upper & vec4(~SIGN_BIT)) >> vec4(3u);
    let normal = magnitude + u32(EXPONENT_BIAS - F16_BIAS) * IMPLICIT_ONE;
    // This takes away the leading one that a subnormal lacks. It is exact, and is the lower of the
    // two just where the value is subnormal. A zero may come with either sign.
    let subnormal = bitcast<vec4u>(fma(bitcast<vec4f>(normal), vec4(2.0), vec4(-0x1p-14f))) & vec4(~SIGN_BIT);
    let is_not_finite = magnitude >= vec4(31u * IMPLICIT_ONE);
    let widened = select(min(normal, subnormal), magnitude | vec4(BITS_INF), is_not_finite);
    return widened | (upper & vec4(SIGN_BIT));
}

fn widen(dtype: u32, raw: vec4u) -> vec4u {
    var bits = raw & vec4(select(0xffff0000u, 0xffffffffu, dtype == DTYPE_F32));
    if dtype == DTYPE_F16 {
        bits = widen_f16(bits);
    }
    return bits;
}

fn spread_halves(packed: vec2u) -> vec4u {
    return vec4(packed.x << 16u, packed.x, packed.y << 16u, packed.y);
}

// The type of the raw words that a pass holds.
const DTYPE = select(STORED_DTYPE, DTYPE_F32, GUIDES);

// Where a row of logits is.
struct Source {
    // In elements.
    start: u32,
    dtype: u32,
    of_draft_model: bool,
    is_guided: bool,
    guidance: Guidance,
}

fn source_of(job: Job) -> Source {
    let dtype = select(STORED_DTYPE, job.dtype, STORED_DTYPE == DTYPE_ANY);
    let of_draft_model = has(job.flags, FLAG_DRAFT_MODEL);
    let start = job.start + select(params.logits_at, params.draft_rows_at, of_draft_model);
    return Source(start, dtype, of_draft_model, has(job.flags, FLAG_GUIDED), job.guidance);
}

// Under `GUIDES` a loader has widened them already.
fn bits_of_raw(source: Source, raw: vec4u) -> vec4u {
    return widen(select(source.dtype, DTYPE_F32, GUIDES), raw);
}

fn keys_of_raw(source: Source, raw: vec4u) -> vec4u {
    return keys_of_bits(bits_of_raw(source, raw));
}
