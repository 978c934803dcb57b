// f32 rows that start on a multiple of 16 bytes: one load a quad.
// import source/formats

@group(0) @binding(2) var<storage> logits: array<vec4u>;

fn load_whole_quad(start: u32, quad: u32) -> vec4u {
    return logits[start / 4u + quad];
}

fn load_quad(source: Source, quad: u32) -> vec4u {
    return load_whole_quad(source.start, min(quad, (params.vocab - 1u) / 4u));
}

fn load_token(source: Source, id: u32) -> u32 {
    return logits[(source.start + id) / 4u][id % 4u];
}
