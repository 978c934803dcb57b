// Logits as integers that sort as the floats do. A compiler may assume that floats are never
// NaN or infinite, so only finite keys are ever turned back into floats.
// import shared/floats

// -inf, and so also a banned token or padding.
const KEY_NONE = 0u;
const KEY_LOWEST = 1u;
const KEY_MINUS_ONE = 0x40000000u;
const KEY_ZERO = 0x7f800000u;
// Every NaN, of either sign, lies above it.
const KEY_INF = 0xff000000u;
const HIGHEST_NAN_KEY = 0xffffffffu;

fn keys_of_bits(bits: vec4u) -> vec4u {
    // To flip the bits and add one is to negate.
    let negative = bitcast<vec4u>(bitcast<vec4i>(bits) >> vec4(31u));
    return ((bits & vec4(~SIGN_BIT)) ^ negative) + (KEY_ZERO - negative);
}

fn bits_of_keys(keys: vec4u) -> vec4u {
    let offset = bitcast<vec4i>(keys - KEY_ZERO);
    return bitcast<vec4u>(abs(offset)) | (bitcast<vec4u>(offset) & vec4(SIGN_BIT));
}

fn key_of_bits(bits: u32) -> u32 {
    return keys_of_bits(vec4(bits)).x;
}

fn bits_of_key(key: u32) -> u32 {
    return bits_of_keys(vec4(key)).x;
}

// The keys must be finite.
fn values_of(keys: vec4u) -> vec4f {
    return bitcast<vec4f>(bits_of_keys(keys));
}

fn value_of(key: u32) -> f32 {
    return values_of(vec4(key)).x;
}

// The key of 2^exponent.
fn key_of_power(exponent: i32) -> u32 {
    return KEY_ZERO + bitcast<u32>(power_of_two(exponent));
}

// The key of the value's magnitude.
fn abs_key(key: u32) -> u32 {
    return max(key, 2u * KEY_ZERO - min(key, KEY_INF));
}

// The lowest key that counts in a row with this top: beside +inf, all else is -inf.
fn lowest_key_beside(top: u32) -> u32 {
    return select(KEY_LOWEST, KEY_INF, top >= KEY_INF);
}

fn sum_of(v: vec4u) -> u32 {
    return v.x + v.y + v.z + v.w;
}

fn max_of(v: vec4u) -> u32 {
    return max(max(v.x, v.y), max(v.z, v.w));
}

fn min_of(v: vec4u) -> u32 {
    return min(min(v.x, v.y), min(v.z, v.w));
}

// A bit for each true component.
fn bits_of(v: vec4<bool>) -> u32 {
    return sum_of(select(vec4(0u), vec4(1u, 2u, 4u, 8u), v));
}
