// Logits as integers that sort as the floats do. A compiler may assume that floats are never
// NaN or infinite, so only finite keys are ever turned back into floats.
// import records

// -inf, and so also a banned token or padding.
const KEY_NONE = 0u;
const KEY_ZERO = 0x7f800000u;
// Every NaN, of either sign, lies above it.
const KEY_INF = 0xff000000u;
const KEY_MINUS_ONE = 0x40000000u;
const SIGN_BIT = 0x80000000u;
const BITS_NEG_INF = 0xff800000u;
const LAST_ID = 0xffffffffu;

// Every token that is neither NaN nor -inf.
const WHOLE_ROW = Band(vec2(KEY_INF, 0u), vec2(1u, LAST_ID));

fn keys_of_bits(bits: vec4u) -> vec4u {
    let magnitude = bits & vec4(~SIGN_BIT);
    return select(KEY_ZERO + magnitude, KEY_ZERO - magnitude, bits != magnitude);
}

fn bits_of_keys(keys: vec4u) -> vec4u {
    let offset = bitcast<vec4i>(keys - KEY_ZERO);
    return bitcast<vec4u>(abs(offset)) | (bitcast<vec4u>(offset) & vec4(SIGN_BIT));
}

// The keys must be finite.
fn values_of(keys: vec4u) -> vec4f {
    return bitcast<vec4f>(bits_of_keys(keys));
}

// Rank order on (key, id): the higher key, then the lower id.
fn precedes(a: vec2u, b: vec2u) -> bool {
    return (a.x > b.x) | ((a.x == b.x) & (a.y < b.y));
}

fn earlier(a: vec2u, b: vec2u) -> vec2u {
    return select(b, a, precedes(a, b));
}

// The id only decides whether an equal key is enough. KEY_NONE precedes nothing.
fn each_precedes(keys: vec4u, ids: vec4u, b: vec2u) -> vec4<bool> {
    return keys > select(vec4(b.x), vec4(max(b.x, 1u) - 1u), ids < vec4(b.y));
}

fn each_reaches(keys: vec4u, ids: vec4u, last: vec2u) -> vec4<bool> {
    return keys >= select(vec4(last.x + 1u), vec4(last.x), ids <= vec4(last.y));
}

// The keys, with KEY_NONE for each token outside the band.
fn keys_in_band(band: Band, keys: vec4u, ids: vec4u) -> vec4u {
    let inside = each_reaches(keys, ids, band.last) & !each_precedes(keys, ids, band.first);
    return select(vec4(KEY_NONE), keys, inside);
}

// `range` is (lowest, highest).
fn each_between(keys: vec4u, range: vec2u) -> vec4<bool> {
    return (keys >= vec4(range.x)) & (keys <= vec4(range.y));
}

// Where a row with this top key ends: beside +inf, everything else counts as -inf.
fn row_end(top: u32) -> vec2u {
    return vec2(select(1u, KEY_INF, top >= KEY_INF), LAST_ID);
}

fn sum_of(v: vec4u) -> u32 {
    return v.x + v.y + v.z + v.w;
}

// A bit for each true component.
fn bits_of(v: vec4<bool>) -> u32 {
    return sum_of(select(vec4(0u), vec4(1u, 2u, 4u, 8u), v));
}

fn max_of(v: vec4u) -> u32 {
    return max(max(v.x, v.y), max(v.z, v.w));
}

fn min_of(v: vec4u) -> u32 {
    return min(min(v.x, v.y), min(v.z, v.w));
}
