// The scratch areas for a kernel that writes them: as words, since no two invocations may write
// parts of one vector.

@group(0) @binding(4) var<storage, read_write> scratch: array<u32>;

fn scratch_word(at: u32) -> u32 {
    return scratch[at];
}

fn four_words(at: u32) -> vec4u {
    return vec4(scratch[at], scratch[at + 1u], scratch[at + 2u], scratch[at + 3u]);
}

// Of the tokens of a chunk that a pass has weighed.
struct Sums {
    // In CHUNK_ONE units of the peak's weight.
    weight: u32,
    moment: u32,
    count: u32,
}

fn store_sums(area: Area, chunk: u32, sums: Sums, with_moment: bool) {
    scratch[area.weights + chunk] = sums.weight;
    scratch[area.counts + chunk] = sums.count;
    if with_moment {
        scratch[area.moments + chunk] = sums.moment;
    }
}
