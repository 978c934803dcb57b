// Rewrites what `edit` and `scan` left for a chunk.
// import filters/careful

fn store_overlay(job: Job, chunk: Chunk) {
    let at = job.area.overlay + OVERLAY_WORDS * chunk.ix;
    scratch[at] = chunk.allowed.x;
    scratch[at + 1u] = chunk.allowed.y;
    scratch[at + 2u] = chunk.patched;
    scratch[at + 3u] = chunk.first_patch;
}

fn store_patch(job: Job, chunk: Chunk, nth: u32, keys: vec4u) {
    let at = patch_at(first_row_of(job), chunk, nth);
    for (var place = 0u; place < 4u; place++) { // unrolled
        scratch[at + place] = keys[place];
    }
}

fn store_chunk(job: Job, chunk: Chunk, summary: Summary) {
    store_overlay(job, chunk);
    scratch[job.area.peaks + chunk.ix] = summary.peak;
    if has(job.flags, FLAG_WEIGHS) {
        store_sums(job.area, chunk.ix, summary.sums, has(job.flags, FLAG_MOMENTS));
    }
}

// For a chunk whose overlay has changed.
fn sum_up_again(job: Job, chunk: Chunk) {
    var summary = count_carefully(Summary(), first_row_of(job), chunk, ALL_QUADS);
    if has(job.flags, FLAG_WEIGHS) && summary.peak != KEY_NONE {
        summary = weigh_carefully(summary, first_row_of(job), chunk, ALL_QUADS, job.scan_scale);
    }
    store_chunk(job, chunk, summary);
}

fn ban_chunk(job: Job, ix: u32) {
    store_chunk(job, Chunk(ix, vec2(0u), 0u, 0u), Summary());
}

// A chunk's word of allowed tokens, with these four as those of its nth quad and no others.
fn quad_bits(nth: u32, four: u32) -> vec2u {
    let shifted_four = four << (4u * (nth % 8u));
    return select(vec2(shifted_four, 0u), vec2(0u, shifted_four), nth >= 8u);
}
