// Weighs the tokens that an action is sure to keep, and lists the undecided ones.
// An invocation takes whole chunks. A chunk whose peak is out of reach is not read.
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
struct Errand {
    job_ix: u32,
    action: Action,
    // Of the band, and of the sure tokens.
    first: Rank,
    first_sure: Rank,
    slope: Slope,
    sure: Gates,
    maybe: Gates,
    // The band has lost the row's top, so it has peaks of its own.
    has_own_peaks: bool,
}

fn errand_of(job_ix: u32) -> Errand {
    let progress = states[job_ix].progress;
    let action = actions[progress.action];
    let bracket = bracket_of(job_ix, action);
    return Errand(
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

// Adds four marks, each 0 or 1, to `bits` as those of its `nth` quad. A float holds the bits of
// four quads exactly, so the order of these sums makes no difference.
fn with_marks(bits: f32, marks: vec4f, nth: u32) -> f32 {
    let values = vec4(1.0, 2.0, 4.0, 8.0) * f32(1u << (4u * nth));
    return fma(marks.w, values.w, fma(marks.z, values.z, fma(marks.y, values.y, fma(marks.x, values.x, bits))));
}

fn sort_quickly(row: Row, ix: u32, split: Split, errand: Errand, peak: u32) -> Sorted {
    let sure = gate_in(errand.sure, ix);
    let maybe = gate_in(errand.maybe, ix);
    var quads = masked(load_chunk(row, ix, split), split.quick);
    var weight = 0u;
    // Of the sure tokens, and of those that may be kept: in the latest four quads, and in all.
    var marks = vec2(0.0);
    var sure_bits = vec2(0u);
    var maybe_bits = vec2(0u);
    var after = 0u;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let values = quick_values(quads[nth], after);
        let is_sure = passes(sure, values);
        let weights = exp2(-quick_distances(errand.slope, peak, values));
        weight += times_counted(split, nth) * units_above_one(fma(weights, is_sure, vec4(1.0)));
        marks = vec2(with_marks(marks.x, is_sure, nth % 4u), with_marks(marks.y, passes(maybe, values), nth % 4u));
        if nth % 4u == 3u {
            // Four quads fill half a word.
            let bits = rounded(marks.xyxy).xy << vec2(16u * (nth / 4u % 2u));
            sure_bits[nth / 8u] |= bits.x;
            maybe_bits[nth / 8u] |= bits.y;
            marks = vec2(0.0);
            after = not_before(weight | bits.x | bits.y);
        }
        // Edits leave registers for only half a chunk. The compiler drops the loads that go unused.
        if EDITS && nth == 7u {
            quads = masked(load_chunk(row, ix | after, split), split.quick);
        }
    }
    sure_bits &= split.quick;
    return Sorted(Sums(weight, 0u, count_of(sure_bits)), maybe_bits & split.quick & ~sure_bits);
}

// Adds the quads that have a bit in `quads`.
fn sort_carefully(so_far: Sorted, row: Row, chunk: Chunk, quads: u32, errand: Errand, peak: u32) -> Sorted {
    var sorted = so_far;
    for (var left = quads; left != 0u; left = without_lowest_bit(left)) {
        let nth = firstTrailingBit(left);
        let bracket = bracket_of(errand.job_ix, errand.action);
        let scale = scale_of(errand.action, states[errand.job_ix].progress);
        let tokens = chunk_tokens(row, chunk, nth);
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

// A chunk's peak may come before the band. Its weights are then measured from the best of its
// tokens in the band, so that they cannot underflow.
fn peak_in_band(job_ix: u32, row: Row, chunk: Chunk) -> u32 {
    var peak = KEY_NONE;
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        peak = max(peak, max_of(within(chunk_tokens(row, chunk, nth), states[job_ix].progress.band).keys));
    }
    return peak;
}

// The tokens are listed only if there is room for them all, but always counted.
fn list_undecided(job_ix: u32, area: Area, row: Row, chunk: Chunk, undecided: vec2u) {
    var left = undecided;
    var at = NOWHERE;
    loop {
        if at == NOWHERE {
            at = atomicAdd(&states[job_ix].undecided, count_of(undecided));
            if at + count_of(undecided) > params.list_capacity {
                break;
            }
        }
        let place = select(firstTrailingBit(left.x), 32u + firstTrailingBit(left.y), left.x == 0u);
        let id = 4u * quad_of_chunk(chunk.ix, place / 4u) + place % 4u;
        scratch[area.list_keys + at] = key_in_chunk(row, chunk, id);
        scratch[area.list_ids + at] = id;
        continuing {
            left = select(vec2(without_lowest_bit(left.x), left.y), vec2(0u, without_lowest_bit(left.y)), left.x == 0u);
            at++;
            break if all(left == vec2(0u));
        }
    }
}

fn gather_chunk(job: Job, errand: Errand, ix: u32) {
    let row = row_of(job);
    let chunk = open_chunk(row, ix);
    let split = split_of(row, chunk);
    let row_peak = scratch[job.area.peaks + ix];
    var peak = row_peak;
    if precedes(best_rank_of(row_peak, ix), errand.first) {
        peak = peak_in_band(errand.job_ix, row, chunk);
    }

    // The quick way knows only a band's lower end, and finds no moment.
    let is_plain = !precedes(best_rank_of(row_peak, ix), errand.first_sure)
        & !has(errand.action.flags, ACTION_WITH_MOMENTS);
    let has_gates = has_gate_in(errand.sure, ix) & has_gate_in(errand.maybe, ix);
    var sorted: Sorted;
    var careful = quads_in_row(split);
    // Two rows would not fit the registers.
    if !GUIDES && (is_plain & has_gates & suits(errand.slope, peak) & (split.whole != 0u)) {
        let quick = sort_quickly(row, ix, split, errand, peak);
        // Where the band is bottomless, a token that passed neither gate may be in it after all.
        if !errand.maybe.bottomless | (quick.sums.count + count_of(quick.undecided) == count_of(split.quick)) {
            sorted = quick;
            careful = split.careful;
        }
    }
    if careful != 0u {
        sorted = sort_carefully(sorted, row, chunk, careful, errand, peak);
    }

    // XTC drops tokens from only a few chunks, so the pass after it keeps the others' sums.
    if errand.action.kind != ACTION_XTC {
        store_sums(job.area, ix, sorted.sums, has(errand.action.flags, ACTION_WITH_MOMENTS));
    }
    if errand.has_own_peaks {
        scratch[job.area.band_peaks + ix] = peak;
    }
    if any(sorted.undecided != vec2(0u)) {
        list_undecided(errand.job_ix, job.area, row, chunk, sorted.undecided);
    }
}

// A bit for each of the invocation's chunks that must be read. It leaves the others' summaries.
fn chunks_to_read(job: Job, errand: Errand, share: Share) -> u32 {
    let mends = has(errand.action.flags, ACTION_MENDS_SUMS);
    let last = bracket_of(errand.job_ix, errand.action).maybe.last;
    var to_read = 0u;
    for (var ix = share.first; ix < share.end; ix += WEAVE) {
        let peak = scratch[job.area.peaks + ix];
        let is_beheaded = precedes(best_rank_of(peak, ix), errand.first);
        if is_beheaded | (!mends & may_reach(peak, ix, last)) {
            to_read |= 1u << ((ix - share.first) / WEAVE);
            continue;
        }
        if errand.action.kind != ACTION_XTC && !mends {
            store_sums(job.area, ix, Sums(), has(errand.action.flags, ACTION_WITH_MOMENTS));
        }
        if errand.has_own_peaks {
            scratch[job.area.band_peaks + ix] = peak;
        }
    }
    return to_read;
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let errand = errand_of(job_ix);
    let share = share_of(id.x);
    var left = 0u;
    if gathers(errand.action) {
        left = chunks_to_read(job, errand, share);
    }
    // A software driver takes one turn of any loop that it comes to, but skips a branch that no lane takes.
    if left != 0u {
        loop {
            gather_chunk(job, errand, share.first + WEAVE * firstTrailingBit(left));
            continuing {
                left = without_lowest_bit(left);
                break if left == 0u;
            }
        }
    }
}
