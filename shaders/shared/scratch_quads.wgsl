// The scratch areas for a kernel that only reads them: four words at a load.

@group(0) @binding(4) var<storage, read_write> scratch: array<vec4u>;

fn scratch_word(at: u32) -> u32 {
    return scratch[at / 4u][at % 4u];
}

// `at` must be a multiple of four.
fn four_words(at: u32) -> vec4u {
    return scratch[at / 4u];
}
