// Weights are added up as 64-bit integers with 40 fraction bits, so that a sum is the same in any
// order and a running sum never falls.
// import shared/floats

struct Wide {
    low: u32,
    high: u32,
}

struct Wide4 {
    low: vec4u,
    high: vec4u,
}

const WIDE_ZERO = Wide(0u, 0u);
// The least amount above zero.
const WIDE_UNIT = Wide(1u, 0u);
const WIDE_FRACTION_BITS = 40;

fn wide_add(a: Wide, b: Wide) -> Wide {
    let low = a.low + b.low;
    return Wide(low, a.high + b.high + u32(low < a.low));
}

fn wide_sub(a: Wide, b: Wide) -> Wide {
    return Wide(a.low - b.low, a.high - b.high - u32(a.low < b.low));
}

fn wide_less(a: Wide, b: Wide) -> bool {
    return (a.high < b.high) | ((a.high == b.high) & (a.low < b.low));
}

fn wide_is_zero(a: Wide) -> bool {
    return (a.low | a.high) == 0u;
}

fn wide_if(condition: bool, then: Wide, otherwise: Wide) -> Wide {
    return Wide(select(otherwise.low, then.low, condition), select(otherwise.high, then.high, condition));
}

// Values must lie in [0, 2^22), and are rounded down. A float is its significand, shifted by its
// exponent, so this needs no conversion, which is among a GPU's slowest instructions.
fn wide4_of(values: vec4f) -> Wide4 {
    // With the leading one there, a shift down by 31 leaves nothing.
    const LEADING_BIT = 30u;
    let bits = bitcast<vec4u>(values);
    let significand = ((bits & vec4(MANTISSA)) | vec4(IMPLICIT_ONE)) << vec4(LEADING_BIT - MANTISSA_BITS);
    let shift = exponents_of(bits) - (EXPONENT_BIAS + i32(LEADING_BIT) - WIDE_FRACTION_BITS);
    let up = vec4u(max(shift, vec4(0)));
    let down = vec4u(clamp(-shift, vec4(0), vec4(31)));
    // The high word is shifted down by 32 - up: in two parts, since 32 would be taken as 0.
    return Wide4((significand >> down) << up, (significand >> vec4(1u)) >> (31u - up));
}

fn wide_at(v: Wide4, place: u32) -> Wide {
    return Wide(v.low[place], v.high[place]);
}

fn wide_of(value: f32) -> Wide {
    return wide_at(wide4_of(vec4(value)), 0u);
}

fn wide_total(v: Wide4) -> Wide {
    return wide_add(wide_add(wide_at(v, 0u), wide_at(v, 1u)), wide_add(wide_at(v, 2u), wide_at(v, 3u)));
}

fn wide_sum(values: vec4f) -> Wide {
    return wide_total(wide4_of(values));
}

fn float_of(a: Wide) -> f32 {
    return pinned(f32(a.high) * 0x1p-8f + f32(a.low) * 0x1p-40f);
}
