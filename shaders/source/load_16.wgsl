// 16-bit rows that start in either half of a word.
// import source/guidance

@group(0) @binding(2) var<storage> logits: array<u32>;
const QUAD_STRIDE = 2u;

// The words that hold the first token, the third and the fourth.
fn halves_from(start: u32, loaded: vec3u) -> vec4u {
    let odd = start & 1u;
    let holding = vec4(loaded.x, select(loaded.x, loaded.y, odd == 1u), loaded.yz);
    return holding << (16u * vec2(1u - odd, odd).xyxy);
}

fn stored_whole_quad(source: Source, quad: u32, beyond: u32) -> vec4u {
    let at = vec2(source.start, source.start + 3u) / 2u + QUAD_STRIDE * quad + beyond;
    return halves_from(source.start, vec3(logits[at.x], logits[at.x + 1u], logits[at.y]));
}

fn stored_quad(source: Source, quad: u32) -> vec4u {
    let at = (source.start + min(4u * quad + vec3(0u, 2u, 3u), vec3(params.vocab - 1u))) / 2u;
    return halves_from(source.start, vec3(logits[at.x], logits[at.y], logits[at.z]));
}

fn stored_token(source: Source, id: u32) -> u32 {
    let at = source.start + id;
    return logits[at / 2u] << (16u * (~at & 1u));
}
