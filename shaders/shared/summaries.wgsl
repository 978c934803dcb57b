// What a pass over the row leaves about each chunk, in the job's scratch area.
// import shared/bindings

@group(0) @binding(4) var<storage, read_write> scratch: array<u32>;

// Of the tokens of a chunk that a pass has weighed.
struct Sums {
    // In CHUNK_ONE units of the peak's weight.
    weight: u32,
    moment: u32,
    count: u32,
}

fn store_sums(area: u32, chunk: u32, sums: Sums, with_moment: bool) {
    scratch[area + params.weights_at + chunk] = sums.weight;
    scratch[area + params.counts_at + chunk] = sums.count;
    if with_moment {
        scratch[area + params.moments_at + chunk] = sums.moment;
    }
}

fn four_words(at: u32) -> vec4u {
    return vec4(scratch[at], scratch[at + 1u], scratch[at + 2u], scratch[at + 3u]);
}

// Where the peaks of the band's own tokens are. They are the row's until a filter drops its top.
fn band_peaks(job: Job, state: State) -> u32 {
    return job.area + select(params.peaks_at, params.band_peaks_at, state.rebased != 0u);
}
