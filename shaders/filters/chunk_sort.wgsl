// Sorts a chunk's tokens by a bracket: the sure ones are weighed, the undecided ones are marked, and the
// rest are dropped. The quick way does it in floats, for a chunk in registers.
// import filters/actions
// import filters/gates
// import shared/scratch_words

// A measure is sure of its whole band.
fn bracket_of(job_ix: u32, action: Action) -> Bracket {
    if action.kind == ACTION_MEASURE {
        return Bracket(states[job_ix].progress.band, states[job_ix].progress.band);
    }
    return states[job_ix].bracket;
}

// What the quick way needs for all of a job's chunks. The careful way loads what more it needs,
// which leaves the registers to the chunk.
struct Sorting {
    job_ix: u32,
    action: Action,
    band_first: Rank,
    first_sure: Rank,
    slope: Slope,
    sure: Gates,
    maybe: Gates,
    // The band has lost the row's top, so it has peaks of its own.
    has_own_peaks: bool,
}

fn sorting_for(job_ix: u32) -> Sorting {
    let progress = states[job_ix].progress;
    let action = actions[progress.action];
    let bracket = bracket_of(job_ix, action);
    return Sorting(
        job_ix,
        action,
        progress.band.first,
        bracket.sure.first,
        slope_of(scale_of(action, progress)),
        gates_at(bracket.sure.last),
        gates_at(bracket.maybe.last),
        progress.peaks != jobs[job_ix].area.peaks,
    );
}

// A chunk's tokens, sorted into the sure, the undecided and the dropped.
struct Sorted {
    sums: Sums,
    // A bit for each token.
    undecided: vec2u,
}

// A bit for each token that has passed a gate. A gate gives 0 or 1 as a float, so one instruction adds
// it to a float that holds the bits of the latest four quads. Such sums are exact in any order.
struct Marks {
    latest: f32,
    bits: vec2u,
}

// Adds those of the chunk's `nth` quad.
fn marked(so_far: Marks, passed: vec4f, nth: u32) -> Marks {
    var marks = so_far;
    let bit_values = vec4(1.0, 2.0, 4.0, 8.0) * f32(1u << (4u * (nth % 4u)));
    for (var i = 0u; i < 4u; i++) { // unrolled
        marks.latest = fma(passed[i], bit_values[i], marks.latest);
    }
    if nth % 4u == 3u {
        // Four quads fill half a word.
        let half = rounded(vec4(marks.latest)).x << (16u * (nth / 4u % 2u));
        marks = Marks(0.0, marks.bits | select(vec2(half, 0u), vec2(0u, half), nth >= 8u));
    }
    return marks;
}

fn sort_quickly(row: Row, ix: u32, split: Split, sorting: Sorting, peak: u32) -> Sorted {
    let sure_gate = gate_in(sorting.sure, ix);
    let maybe_gate = gate_in(sorting.maybe, ix);
    var quads = masked(load_chunk(row, ix, split), split.quick);
    var weight = 0u;
    var sure: Marks;
    var maybe: Marks;
    var after = 0u;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let values = quick_values(quads[nth], after);
        let is_sure = passes(sure_gate, values);
        let weights = exp2(-quick_distances(sorting.slope, peak, values));
        weight += times_counted(split, nth) * units_above_one(fma(weights, is_sure, vec4(1.0)));
        sure = marked(sure, is_sure, nth);
        maybe = marked(maybe, passes(maybe_gate, values), nth);
        if nth % 4u == 3u {
            after = not_before(weight | sure.bits[nth / 8u] | maybe.bits[nth / 8u]);
        }
        // Edits leave registers for only half a chunk. The compiler drops the loads that go unused.
        if EDITS && nth == 7u {
            quads = masked(load_chunk(row, ix | after, split), split.quick);
        }
    }
    let sure_bits = sure.bits & split.quick;
    return Sorted(Sums(weight, 0u, count_of(sure_bits)), maybe.bits & split.quick & ~sure_bits);
}

// Adds the quads that have a bit in `quads`.
fn sort_carefully(so_far: Sorted, row: Row, chunk: Chunk, quads: u32, sorting: Sorting, peak: u32) -> Sorted {
    var sorted = so_far;
    for (var left = quads; left != 0u; left = without_lowest_bit(left)) {
        let nth = firstTrailingBit(left);
        let bracket = bracket_of(sorting.job_ix, sorting.action);
        let scale = scale_of(sorting.action, states[sorting.job_ix].progress);
        let loaded = chunk_tokens(row, chunk, nth);
        // A measure may come before the top is known, and beside +inf nothing else counts.
        let tokens = only(loaded, loaded.keys >= vec4(lowest_key_beside(peak)));
        let is_sure = each_in(tokens, bracket.sure);
        let d = distances(falloff(peak, scale), only(tokens, is_sure).keys);
        sorted.sums.weight += weight_units(d);
        sorted.sums.moment += moment_units(d);
        sorted.sums.count += sum_of(vec4u(is_sure));
        let undecided = bits_of(each_in(tokens, bracket.maybe) & !is_sure) << (4u * (nth % 8u));
        sorted.undecided |= select(vec2(undecided, 0u), vec2(0u, undecided), nth >= 8u);
    }
    return sorted;
}

// `row_peak` is the chunk's highest key, and `peak` that of its tokens in the band.
fn sort_chunk(row: Row, chunk: Chunk, sorting: Sorting, row_peak: u32, peak: u32) -> Sorted {
    let split = split_of(row, chunk);
    // The quick way knows only a band's lower end, and finds no moment.
    let is_plain = !precedes(best_rank_of(row_peak, chunk.ix), sorting.first_sure)
        & !has(sorting.action.flags, ACTION_WITH_MOMENTS);
    let has_gates = has_gate_in(sorting.sure, chunk.ix) & has_gate_in(sorting.maybe, chunk.ix);
    var sorted: Sorted;
    var careful = quads_in_row(split);
    // Two rows would not fit the registers.
    if !GUIDES && (is_plain & has_gates & suits(sorting.slope, peak) & (split.whole != 0u)) {
        let quick = sort_quickly(row, chunk.ix, split, sorting, peak);
        // Where the band is bottomless, a token that passed neither gate may be in it after all.
        if !sorting.maybe.bottomless | (quick.sums.count + count_of(quick.undecided) == count_of(split.quick)) {
            sorted = quick;
            careful = split.careful;
        }
    }
    if careful != 0u {
        sorted = sort_carefully(sorted, row, chunk, careful, sorting, peak);
    }
    return sorted;
}
