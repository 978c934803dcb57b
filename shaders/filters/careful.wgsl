// A chunk's summary by loops over its keys, which are right for any row.
// import shared/scratch_words
// import shared/weights
// import source/row

struct Summary {
    peak: u32,
    sums: Sums,
}

// Adds the peak and the count of the quads that have a bit in `quads`.
fn count_carefully(so_far: Summary, row: Row, chunk: Chunk, quads: u32) -> Summary {
    var summary = so_far;
    for (var left = quads; left != 0u; left = without_lowest_bit(left)) {
        let keys = chunk_tokens(row, chunk, firstTrailingBit(left)).keys;
        summary.peak = max(summary.peak, max_of(keys));
        summary.sums.count += sum_of(vec4u(keys != vec4(KEY_NONE)));
    }
    return summary;
}

// Adds their weight and moment.
fn weigh_carefully(so_far: Summary, row: Row, chunk: Chunk, quads: u32, scale: Scale) -> Summary {
    var summary = so_far;
    var infinities = 0u;
    for (var left = quads; left != 0u; left = without_lowest_bit(left)) {
        let keys = chunk_tokens(row, chunk, firstTrailingBit(left)).keys;
        let d = distances(falloff(summary.peak, scale), keys);
        summary.sums.weight += weight_units(d);
        summary.sums.moment += moment_units(d);
        // Beside +inf nothing else counts. Such a chunk is all weighed here.
        infinities += sum_of(vec4u(keys == vec4(KEY_INF)));
        summary.sums.count = select(summary.sums.count, infinities, summary.peak == KEY_INF);
    }
    return summary;
}
