// 16-bit rows that start on a multiple of 8 bytes: one load a quad.
// import source/guidance

@group(0) @binding(2) var<storage> logits: array<vec2u>;
const QUAD_STRIDE = 1u;

fn stored_whole_quad(source: Source, quad: u32, beyond: u32) -> vec4u {
    return spread_halves(logits[source.start / 4u + quad + beyond]);
}

fn stored_quad(source: Source, quad: u32) -> vec4u {
    return stored_whole_quad(source, min(quad, (params.vocab - 1u) / 4u), 0u);
}

fn stored_token(source: Source, id: u32) -> u32 {
    return logits[(source.start + id) / 4u][id / 2u % 2u] << (16u * (~id & 1u));
}
