// The fields of an f32, and how to keep a compiler from rearranging arithmetic on them.
// import shared/bindings

const SIGN_BIT = 0x80000000u;
const MANTISSA_BITS = 23u;
const MANTISSA = 0x007fffffu;
// The leading one that a normal float does not store. As bits, it is also one step of the exponent.
const IMPLICIT_ONE = 0x00800000u;
const EXPONENT_BIAS = 127;
const HIGHEST_EXPONENT = 254;

const BITS_ONE = 0x3f800000u;
const BITS_MAX = 0x7f7fffffu;
const BITS_INF = 0x7f800000u;
const BITS_NEG_INF = 0xff800000u;

// As they are stored, with the bias.
fn exponents_of(bits: vec4u) -> vec4i {
    return vec4i((bits >> vec4(MANTISSA_BITS)) & vec4(0xffu));
}

fn exponent_of(bits: u32) -> i32 {
    return exponents_of(vec4(bits)).x;
}

fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>((EXPONENT_BIAS + exponent) << MANTISSA_BITS);
}

// The same values. A compiler may fuse and reorder float arithmetic, and may do so differently in
// each variant. It cannot see through this, so what is pinned is rounded here, once, in all of them.
fn pinned4(values: vec4f) -> vec4f {
    return bitcast<vec4f>(bitcast<vec4u>(values) | vec4(params.zero));
}

fn pinned(value: f32) -> f32 {
    return pinned4(vec4(value)).x;
}

// Of a positive, normal value. `log2` is right to 2^-21 only between a half and two.
fn precise_log2(value: f32) -> f32 {
    return pinned(f32(exponent_of(bitcast<u32>(value)) - EXPONENT_BIAS) + log2_of_mantissa(value));
}

fn log2_of_mantissa(value: f32) -> f32 {
    return pinned(log2(bitcast<f32>((bitcast<u32>(value) & MANTISSA) | BITS_ONE)));
}

// Values in [0, 2^23), rounded to integers. Beside 2^23 a float's mantissa is the integer itself.
fn rounded(values: vec4f) -> vec4u {
    return bitcast<vec4u>(values + 0x1p23f) & vec4(MANTISSA);
}
