// A token's distance is (top - logit) * scale, and its weight is 2^-distance.
// An integer step stands between the subtraction and the product, so that nothing overflows and
// a compiler has nothing to fuse or reorder.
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

// A scale, fitted to one top key. Logits are multiplied by 2^shift before they are subtracted,
// and the scale is divided by as much. Both then stay so far inside the range of f32 that no
// reordering of a product can overflow.
struct Falloff {
    top: f32,
    shift: i32,
    // Keys are clamped to this range, and those under `lowest_key` weigh nothing.
    clamps: vec2u,
    lowest_key: u32,
    widest_gap: i32,
    scale: f32,
}

fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>((127 + exponent) << 23u);
}

fn falloff_up_to(top: u32, scale: Scale, distance_bits: i32) -> Falloff {
    let shrinks = (top > KEY_ZERO + (227u << 23u)) | (scale.exponent < -40);
    // Only near zero can a gap be small enough to matter at such a low temperature.
    let grows = (scale.exponent > 60) & (top - (KEY_ZERO - (87u << 23u)) < (174u << 23u));
    let shift = select(select(0, 60, grows), -48, shrinks);
    let exponent = min(scale.exponent - shift, 100);
    let clamps = vec2(select(1u, KEY_MINUS_ONE, grows), clamp(top, 1u, KEY_INF - 1u));
    return Falloff(
        values_of(vec4(clamps.y)).x * power_of_two(shift),
        shift,
        clamps,
        row_end(top).x,
        min(127 + distance_bits - exponent, 255) << 23u,
        scale.mantissa * power_of_two(exponent),
    );
}

fn falloff(top: u32, scale: Scale) -> Falloff {
    return falloff_up_to(top, scale, DISTANCE_BITS);
}

fn gap_bits(f: Falloff, keys: vec4u) -> vec4i {
    return bitcast<vec4i>(f.top - values_of(clamp(keys, f.clamps.xxxx, f.clamps.yyyy)) * power_of_two(f.shift));
}

fn distances(f: Falloff, keys: vec4u) -> vec4f {
    let gaps = bitcast<vec4f>(min(gap_bits(f, keys), vec4(f.widest_gap)));
    return select(gaps * f.scale, vec4(FAR), keys < vec4(f.lowest_key));
}

fn distance_of(f: Falloff, key: u32) -> f32 {
    return distances(f, vec4(key)).x;
}

fn weights_at(d: vec4f) -> vec4f {
    return exp2(-d);
}

fn weights(f: Falloff, keys: vec4u) -> vec4f {
    return weights_at(distances(f, keys));
}

fn weight_of(f: Falloff, key: u32) -> f32 {
    return weights(f, vec4(key)).x;
}

// The sum of four values in CHUNK_ONE units.
fn rounded_units(values: vec4f) -> u32 {
    return sum_of(vec4u(vec4i(round(values * CHUNK_ONE))));
}

// The same for a quad's weights, in fewer steps. Floats are added only in pairs, which have no order.
fn weight_units(d: vec4f) -> u32 {
    let w = weights_at(d);
    let pairs = vec2i((w.xy + w.zw) * CHUNK_ONE + 0.5);
    return u32(pairs.x + pairs.y);
}

fn moment_units(d: vec4f) -> u32 {
    return rounded_units(weights_at(d) * d);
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
    return Scale(126 - (max(gap_bits(f, vec4(bottom)).x, 0) >> 23u) + f.shift, 1.0);
}
