// 16-bit rows that start in either half of a word.
// import widen

@group(0) @binding(2) var<storage> logits: array<u32>;

fn load_quad(first: u32, row_last: u32) -> vec4u {
    let at = min(first + vec3(0u, 2u, 3u), vec3(row_last)) >> vec3(1u);
    let loaded = vec3(logits[at.x], logits[at.y], logits[at.z]);
    let shifted = (loaded.xy >> vec2(16u)) | (loaded.yz << vec2(16u));
    return widen(select(loaded.xy, shifted, (first & 1u) == 1u));
}
