// f32 rows that start on any word.
// import source/guidance

@group(0) @binding(2) var<storage> logits: array<u32>;
const QUAD_STRIDE = 4u;

fn stored_whole_quad(source: Source, quad: u32, beyond: u32) -> vec4u {
    let at = source.start + QUAD_STRIDE * quad + beyond;
    return vec4(logits[at], logits[at + 1u], logits[at + 2u], logits[at + 3u]);
}

fn stored_quad(source: Source, quad: u32) -> vec4u {
    let at = source.start + min(4u * quad + vec4(0u, 1u, 2u, 3u), vec4(params.vocab - 1u));
    return vec4(logits[at.x], logits[at.y], logits[at.z], logits[at.w]);
}

fn stored_token(source: Source, id: u32) -> u32 {
    return logits[source.start + id];
}
