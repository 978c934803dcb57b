// A token's distance is (top - logit) * scale, and its weight is 2^-distance. This is the careful
// form, for any logits at any temperature. Integer steps stand around the subtraction, so that
// nothing overflows and a compiler has nothing to fuse or reorder.
// import shared/arithmetic
// import shared/wide

const LOG2_E = 1.442695041;
const LN_2 = 0.693147181;
const UNIT_SCALE = Scale(0, 1.0);
// That of a temperature of 1.
const NATURAL_SCALE = Scale(0, LOG2_E);
// Distances stop growing at 2^8 times the scale's mantissa, long after weights reach zero.
const DISTANCE_BITS = 8;
const FAR = 512.0;
// As a limit on distance, it lets every token through.
const BOUNDLESS = 0x1p20f;
// A chunk's weights are measured from its own peak, and added up in units of one over this.
const CHUNK_ONE = 0x1p23f;

// A scale, fitted to one top key. Logits are multiplied by 2^shift before they are subtracted,
// and the scale is divided by as much. Both then stay so far inside the range of f32 that no
// reordering of a product can overflow.
struct Falloff {
    top: f32,
    shift: i32,
    // Keys are clamped to these two, and those under `lowest_key` weigh nothing.
    floor_key: u32,
    ceiling_key: u32,
    lowest_key: u32,
    // As bits, which order positive floats.
    widest_gap: i32,
    scale: f32,
}

// The keys' values times 2^shift. Whatever is or becomes subnormal is zero.
fn shifted_values(keys: vec4u, shift: i32) -> vec4f {
    // A key's distance from KEY_ZERO is its value's bits without the sign.
    let offset = bitcast<vec4i>(keys - KEY_ZERO);
    let is_normal = abs(offset) >= vec4(max(1, 1 - shift) << MANTISSA_BITS);
    let magnitude = select(vec4(0), abs(offset) + (shift << MANTISSA_BITS), is_normal);
    return bitcast<vec4f>(bitcast<vec4u>(magnitude) | (bitcast<vec4u>(offset) & vec4(SIGN_BIT)));
}

// Distances stop growing at 2^distance_bits times the scale's mantissa.
fn falloff_up_to(top: u32, scale: Scale, distance_bits: i32) -> Falloff {
    // Under a huge top a gap could overflow, and at a huge temperature the scale could underflow.
    let shrinks = (top > key_of_power(100)) | (scale.exponent < -40);
    // At a tiny temperature the scale could overflow, but only near zero is any gap small enough to
    // matter then. A logit under -1 is as far from such a top as can be, so it is taken as -1.
    let grows = (scale.exponent > 60) & (abs_key(top) < key_of_power(-40));
    let shift = select(select(0, 60, grows), -48, shrinks);
    let exponent = min(scale.exponent - shift, 100);
    let ceiling_key = clamp(top, KEY_LOWEST, KEY_INF - 1u);
    return Falloff(
        shifted_values(vec4(ceiling_key), shift).x,
        shift,
        select(KEY_LOWEST, KEY_MINUS_ONE, grows),
        ceiling_key,
        lowest_key_beside(top),
        min(EXPONENT_BIAS + distance_bits - exponent, HIGHEST_EXPONENT + 1) << MANTISSA_BITS,
        scale.mantissa * power_of_two(exponent),
    );
}

fn falloff(top: u32, scale: Scale) -> Falloff {
    return falloff_up_to(top, scale, DISTANCE_BITS);
}

fn gap_bits(f: Falloff, keys: vec4u) -> vec4i {
    return bitcast<vec4i>(f.top - shifted_values(clamp(keys, vec4(f.floor_key), vec4(f.ceiling_key)), f.shift));
}

fn distances(f: Falloff, keys: vec4u) -> vec4f {
    let gaps = bitcast<vec4f>(min(gap_bits(f, keys), vec4(f.widest_gap)));
    return select(gaps * f.scale, vec4(FAR), keys < vec4(f.lowest_key));
}

// The same in a third of the instructions, but that a subnormal may count. These are the bits of logits
// between the floor and the ceiling. Their product with a power of two is exact, however it is fused.
fn rough_distances(f: Falloff, bits: vec4u) -> vec4f {
    let gaps = bitcast<vec4i>(fma(bitcast<vec4f>(bits), vec4(-power_of_two(f.shift)), vec4(f.top)));
    return bitcast<vec4f>(min(gaps, vec4(f.widest_gap))) * f.scale;
}

// A key at about this distance, which is at most FAR.
fn rough_key_at(f: Falloff, distance: f32) -> u32 {
    let gap = pinned(pinned(distance) / f.scale);
    return max(min(key_of_bits(shifted(bitcast<u32>(f.top - gap), -f.shift)), f.ceiling_key), f.lowest_key);
}

fn distance_of(f: Falloff, key: u32) -> f32 {
    return distances(f, vec4(key)).x;
}

fn weights(f: Falloff, keys: vec4u) -> vec4f {
    return exp2(-distances(f, keys));
}

fn weight_of(f: Falloff, key: u32) -> f32 {
    return weights(f, vec4(key)).x;
}

// The lowest key at no more than this distance. If that is negative, a key above the top.
fn lowest_key_within(f: Falloff, limit: f32) -> u32 {
    let gap = bitcast<f32>(over(bitcast<u32>(clamp(limit, 0.0, BOUNDLESS)), bitcast<u32>(f.scale)));
    let nearest = min(key_of_bits(shifted(bitcast<u32>(f.top - gap), -f.shift)), f.ceiling_key);
    // The subtraction may have rounded outwards.
    let key = max(min(nearest + u32(distance_of(f, nearest) > limit), f.ceiling_key), f.lowest_key);
    return select(select(key, f.lowest_key, limit >= BOUNDLESS), max(f.ceiling_key, f.lowest_key) + 1u, limit < 0.0);
}

// The scale that brings the gap from top to bottom into [0.5, 1).
fn span_scale(top: u32, bottom: u32) -> Scale {
    let f = falloff(top, UNIT_SCALE);
    return Scale(EXPONENT_BIAS - 1 - (max(gap_bits(f, vec4(bottom)).x, 0) >> MANTISSA_BITS) + f.shift, 1.0);
}

// The sum, in CHUNK_ONE units, of four amounts in [0, 1] that each come with one added. From 1 to 2
// a float's bits count just those units, so the sum is of integers, and the same in any order.
fn units_above_one(raised: vec4f) -> u32 {
    // Four times BITS_ONE, as far as a word holds it.
    const FOUR_ONES = 0xfe000000u;
    return sum_of(bitcast<vec4u>(raised)) - FOUR_ONES;
}

// A quad's weight.
fn weight_units(d: vec4f) -> u32 {
    return units_above_one(exp2(-d) + 1.0);
}

// A quad's sum of weight * distance, from which the entropy comes. No product reaches one, so
// `saturate` changes nothing and costs a GPU nothing. It keeps the product from being fused, and
// the pin keeps it from being regrouped with the one that made `d`.
fn moment_units(d: vec4f) -> u32 {
    return units_above_one(saturate(exp2(-d) * pinned4(d)) + 1.0);
}
