// A token's distance is (top - logit) * scale, and its weight is 2^-distance.
// Integer steps stand between the float ones, so that nothing overflows and a compiler has
// nothing to fuse or reorder.
// import keys
// import wide

const LOG2_E = 1.442695041;
const LN_2 = 0.693147181;
const UNIT_SCALE = Scale(0, 1.0);
// Distances stop growing at 2^8 times the scale's mantissa, long after weights reach zero.
const DISTANCE_BITS = 8;
const FAR = 512.0;
// A chunk's 64 weights, measured from its own peak, add up within one word.
const CHUNK_ONE = 0x1p25f;

// A scale, fitted to one top key.
struct Falloff {
    top: f32,
    shrink: f32,
    lowest_key: u32,
    widest_gap: i32,
    boost: i32,
    mantissa: f32,
}

fn falloff_up_to(top: u32, scale: Scale, distance_bits: i32) -> Falloff {
    // Under a top of 2^100 no gap overflows. Above it, gaps are halved and the scale doubled.
    let huge = top > KEY_ZERO + (227u << 23u);
    let shrink = select(1.0, 0.5, huge);
    let exponent = min(scale.exponent + i32(huge), 126 + distance_bits);
    let widest = min(127 + distance_bits - exponent, 255);
    let value = finite_values(vec4(top)).x * shrink;
    return Falloff(value, shrink, row_end(top).x, widest << 23u, exponent << 23u, scale.mantissa);
}

fn falloff(top: u32, scale: Scale) -> Falloff {
    return falloff_up_to(top, scale, DISTANCE_BITS);
}

fn gap_bits(f: Falloff, keys: vec4u) -> vec4i {
    return bitcast<vec4i>(f.top - finite_values(keys) * f.shrink);
}

// No key may lie above the falloff's top.
fn distances(f: Falloff, keys: vec4u) -> vec4f {
    let gaps = gap_bits(f, keys);
    let boosted = max(min(gaps, vec4(f.widest_gap)) + f.boost, vec4(0));
    let normal = select(boosted, vec4(0), gaps < vec4(0x00800000));
    return select(bitcast<vec4f>(normal) * f.mantissa, vec4(FAR), keys < vec4(f.lowest_key));
}

fn distance_of(f: Falloff, key: u32) -> f32 {
    return distances(f, vec4(key)).x;
}

fn weights_at(d: vec4f) -> vec4f {
    // exp2(0) need not be exactly 1.
    return select(exp2(-d), vec4(1.0), d == vec4(0.0));
}

fn weights(f: Falloff, keys: vec4u) -> vec4f {
    return weights_at(distances(f, keys));
}

fn weight_of(f: Falloff, key: u32) -> f32 {
    return weights(f, vec4(key)).x;
}

fn chunk_units(values: vec4f) -> vec4u {
    return vec4u(vec4i(round(values * CHUNK_ONE)));
}

// For each limit, the lowest key whose (distance - centre) * zoom is under it, or top + 1.
// Bisecting agrees with `distances` to the last bit, which inverting it would not.
fn lowest_keys_under(f: Falloff, top: u32, centre: f32, zoom: f32, limits: vec4f) -> vec4u {
    var under = vec4(top + 1u);
    for (var stride = SIGN_BIT; stride != 0u; stride >>= 1u) {
        let possible = under > vec4(stride);
        let tried = select(vec4(top), under - stride, possible);
        under = select(under, tried, possible & ((distances(f, tried) - centre) * zoom < limits));
    }
    return under;
}

// A little over 1e-6 of a weight, as a distance: that close to a threshold counts as reaching it.
const REACH = 2e-6;

// The lowest key whose weight reaches 2^log2_weight, or top + 1.
fn lowest_key_reaching(f: Falloff, top: u32, log2_weight: f32) -> u32 {
    return lowest_keys_under(f, top, 0.0, 1.0, vec4(REACH - log2_weight)).x;
}

// The scale that brings the gap from top to bottom into [0.5, 1).
fn span_scale(top: u32, bottom: u32) -> Scale {
    let f = falloff(top, UNIT_SCALE);
    return Scale(126 - (gap_bits(f, vec4(bottom)).x >> 23u) - (f.boost >> 23u), 1.0);
}
