// Weights are added up as 64-bit integers with 40 fraction bits, so that a sum is the same in any
// order and a running sum never falls.

struct Wide {
    low: u32,
    high: u32,
}

struct Wide4 {
    low: vec4u,
    high: vec4u,
}

const WIDE_ZERO = Wide(0u, 0u);
const WIDE_STEP = Wide(1u, 0u);
const WIDE_MAX = Wide(0xffffffffu, 0xffffffffu);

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

fn wide_if(condition: bool, then: Wide, otherwise: Wide) -> Wide {
    return Wide(select(otherwise.low, then.low, condition), select(otherwise.high, then.high, condition));
}

// Values must lie in [0, 2^23). Every step is exact but the last, which truncates.
fn wide4_of(values: vec4f) -> Wide4 {
    let scaled = values * 256.0;
    let high = floor(scaled);
    return Wide4(vec4u((scaled - high) * 0x1p32f), vec4u(vec4i(high)));
}

fn wide_at(v: Wide4, place: u32) -> Wide {
    return Wide(v.low[place], v.high[place]);
}

fn wide_of(value: f32) -> Wide {
    return wide_at(wide4_of(vec4(value)), 0u);
}

fn wide_sum(values: vec4f) -> Wide {
    let v = wide4_of(values);
    return wide_add(wide_add(wide_at(v, 0u), wide_at(v, 1u)), wide_add(wide_at(v, 2u), wide_at(v, 3u)));
}

fn float_of(a: Wide) -> f32 {
    return f32(a.high) * 0x1p-8f + f32(a.low) * 0x1p-40f;
}
