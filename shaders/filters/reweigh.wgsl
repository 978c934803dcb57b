// A second draw for a finished job, by other weights than its own, starts with this pass. Whoever
// imports it supplies an `Urn`, as for `filters/draw`.
// import shared/ranks
// import shared/scratch_words
// import shared/wide

// Leaves two words for each of the invocation's chunks, from `at` on. A chunk with no kept token is not read.
fn weigh_share(urn: Urn, share: Share, peaks: u32, last_kept: Rank, at: u32) {
    // A bit for each chunk that must be read.
    var in_reach = 0u;
    for (var ix = share.first; ix < share.end; ix += WEAVE) {
        in_reach |= u32(may_reach(scratch[peaks + ix], ix, last_kept)) << ((ix - share.first) / WEAVE);
        scratch[at + 2u * ix] = 0u;
        scratch[at + 2u * ix + 1u] = 0u;
    }
    for (; in_reach != 0u; in_reach = without_lowest_bit(in_reach)) {
        let ix = share.first + WEAVE * firstTrailingBit(in_reach);
        var sum = WIDE_ZERO;
        for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
            sum = wide_add(sum, wide_sum(urn_weights(urn, quad_of_chunk(ix, nth))));
        }
        scratch[at + 2u * ix] = sum.low;
        scratch[at + 2u * ix + 1u] = sum.high;
    }
}
