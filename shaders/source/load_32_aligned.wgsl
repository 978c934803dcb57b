// f32 rows that start on a multiple of 16 bytes: one load a quad.
// import source/guidance

@group(0) @binding(2) var<storage> logits: array<vec4u>;
const QUAD_STRIDE = 1u;

fn stored_whole_quad(source: Source, quad: u32, beyond: u32) -> vec4u {
    return logits[source.start / 4u + quad + beyond];
}

fn stored_quad(source: Source, quad: u32) -> vec4u {
    return stored_whole_quad(source, min(quad, (params.vocab - 1u) / 4u), 0u);
}

fn stored_token(source: Source, id: u32) -> u32 {
    return logits[(source.start + id) / 4u][id % 4u];
}
