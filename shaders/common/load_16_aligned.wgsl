// 16-bit rows that start on a multiple of 8 bytes: one load a quad.
// import widen

@group(0) @binding(2) var<storage> logits: array<vec2u>;

fn load_quad(first: u32, row_last: u32) -> vec4u {
    return widen(logits[min(first, row_last) >> 2u]);
}
