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
    // 25 bits. `scan` leaves the `span_code` of the chunk's keys here, and `gather` the number of
    // its undecided tokens.
    extra: u32,
}

fn sum_of_chunk(area: u32, chunk: u32) -> ChunkSum {
    let stored = scratch[area + params.sums_at + chunk];
    return ChunkSum(stored.x, stored.y & 127u, stored.y >> 7u);
}

fn store_sum(area: u32, chunk: u32, sum: ChunkSum) {
    scratch[area + params.sums_at + chunk] = vec2(sum.weight, sum.count | (sum.extra << 7u));
}

// Narrower spans are stored exactly, and wider ones rounded up to 256 keys.
const WIDE_SPAN = 1u << 24u;

fn span_code(peak: u32, lowest: u32) -> u32 {
    let span = peak - min(lowest, peak);
    return select(span, WIDE_SPAN + (span >> 8u), span >= WIDE_SPAN);
}

// No key of the chunk is lower, KEY_NONE apart.
fn chunk_bottom(peak: u32, sum: ChunkSum) -> u32 {
    let span = select(sum.extra, ((sum.extra - WIDE_SPAN) << 8u) | 255u, sum.extra >= WIDE_SPAN);
    return peak - min(span, peak);
}
