// f32 rows that start on a multiple of 16 bytes: one load a quad.

@group(0) @binding(2) var<storage> logits: array<vec4u>;

fn load_quad(first: u32, row_last: u32) -> vec4u {
    return logits[min(first, row_last) >> 2u];
}
