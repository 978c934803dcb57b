// A job's scratch area, and the summary that it holds of each chunk.
// import records

@group(0) @binding(4) var<storage, read_write> scratch: array<vec2u>;

// The chunk's first token in rank order, as (key, id).
fn peak_of(area: u32, chunk: u32) -> vec2u {
    return scratch[area + chunk];
}

struct ChunkSum {
    // In CHUNK_ONE units of the peak's weight.
    weight: u32,
    count: u32,
    // A multiple of 128. `scan` leaves a floor under the chunk's keys here, and `gather` the
    // number of its undecided tokens, times 128.
    extra: u32,
}

fn sum_of_chunk(area: u32, chunk: u32) -> ChunkSum {
    let stored = scratch[area + params.sums_at + chunk];
    return ChunkSum(stored.x, stored.y & 127u, stored.y & ~127u);
}

fn store_sum(area: u32, chunk: u32, sum: ChunkSum) {
    scratch[area + params.sums_at + chunk] = vec2(sum.weight, sum.count | (sum.extra & ~127u));
}
