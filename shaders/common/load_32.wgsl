// f32 rows that start on any word.

@group(0) @binding(2) var<storage> logits: array<u32>;

fn load_quad(first: u32, row_last: u32) -> vec4u {
    let at = min(first + vec4(0u, 1u, 2u, 3u), vec4(row_last));
    return vec4(logits[at.x], logits[at.y], logits[at.z], logits[at.w]);
}
