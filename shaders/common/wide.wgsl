// 64-bit integers as (low, high). Weights are added up in them, with 40 fraction bits, so that
// a sum is the same in any order and a running sum never falls.

const WIDE_ONE = vec2(0u, 256u);
const WIDE_MAX = vec2(0xffffffffu);

struct Wide4 {
    low: vec4u,
    high: vec4u,
}

fn wide_add(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn wide_sub(a: vec2u, b: vec2u) -> vec2u {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn wide_less(a: vec2u, b: vec2u) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

// n must be below 2^16.
fn wide_times(a: vec2u, n: u32) -> vec2u {
    let middle = (a.x >> 16u) * n;
    return wide_add(vec2((a.x & 0xffffu) * n, a.y * n), vec2(middle << 16u, middle >> 16u));
}

// Values must lie in [0, 2^23). Every step is exact but the last, which truncates.
fn wide4_of(values: vec4f) -> Wide4 {
    let scaled = values * 256.0;
    let high = floor(scaled);
    return Wide4(vec4u((scaled - high) * 0x1p32f), vec4u(vec4i(high)));
}

fn wide_of(value: f32) -> vec2u {
    let wide = wide4_of(vec4(value));
    return vec2(wide.low.x, wide.high.x);
}

fn wide_sum(v: Wide4) -> vec2u {
    let front = wide_add(vec2(v.low.x, v.high.x), vec2(v.low.y, v.high.y));
    return wide_add(front, wide_add(vec2(v.low.z, v.high.z), vec2(v.low.w, v.high.w)));
}

fn float_of(a: vec2u) -> f32 {
    return f32(a.y) * 0x1p-8f + f32(a.x) * 0x1p-40f;
}
