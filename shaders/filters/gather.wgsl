// Weighs the tokens that an action is sure to keep, and lists the undecided ones.
// An invocation takes whole chunks. A chunk whose peak is out of reach is not read.
// import filters/gates
// import filters/actions
// import shared/scratch_words

struct Sorting {
    sums: Sums,
    // A bit for each token.
    undecided: vec2u,
}

struct Standing { band: Band, sure: Band, maybe: Band, is_rebased: bool }

// What holds for all of a job's chunks.
struct Plan {
    scale: Scale,
    slope: Slope,
    sure: Limit,
    maybe: Limit,
    with_moment: bool,
    keeps_sums: bool,
}

// Adds the marks, which are 0 or 1, to `bits` as the bits of the `nth` quad. Every sum is exact.
fn with_marks(bits: f32, marks: vec4f, nth: u32) -> f32 {
    let values = vec4(1.0, 2.0, 4.0, 8.0) * f32(1u << (4u * nth));
    return fma(marks.w, values.w, fma(marks.z, values.z, fma(marks.y, values.y, fma(marks.x, values.x, bits))));
}

fn sort_quickly(quads: Quads, split: Split, slope: Slope, peak: u32, sure: Gate, maybe: Gate) -> Sorting {
    var weight = 0u;
    // A float holds the bits of four quads exactly.
    var sure_marks = vec4(0.0);
    var maybe_marks = vec4(0.0);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let values = quick_values(quads[nth]);
        let is_sure = passes(sure, values);
        let weights = exp2(-quick_distances(slope, peak, values));
        weight += times_counted(split, nth) * units_above_one(fma(weights, is_sure, vec4(1.0)));
        sure_marks[nth / 4u] = with_marks(sure_marks[nth / 4u], is_sure, nth % 4u);
        maybe_marks[nth / 4u] = with_marks(maybe_marks[nth / 4u], passes(maybe, values), nth % 4u);
    }
    let sure_bits = joined(sure_marks) & split.quick;
    let counts = countOneBits(sure_bits);
    return Sorting(Sums(weight, 0u, counts.x + counts.y), joined(maybe_marks) & split.quick & ~sure_bits);
}

fn joined(marks: vec4f) -> vec2u {
    let halves = rounded(marks);
    return halves.xz | (halves.yw << vec2(16u));
}

// Weights are measured from the band's own peak, so that they cannot underflow.
fn peak_in_band(row: Row, chunk: Chunk, band: Band, row_peak: u32, headed: bool) -> u32 {
    var peak = select(row_peak, KEY_NONE, headed);
    for (var nth = select(CHUNK_QUADS, 0u, headed); nth < CHUNK_QUADS; nth++) {
        peak = max(peak, max_of(within(chunk_tokens(row, chunk, nth), band).keys));
    }
    return peak;
}

// The tokens are listed only if there is room for them all, but always counted.
fn list_undecided(job_ix: u32, area: Area, row: Row, chunk: Chunk, undecided: vec2u) {
    let count = countOneBits(undecided.x) + countOneBits(undecided.y);
    var left = undecided;
    var at = NOWHERE;
    loop {
        if at == NOWHERE {
            at = atomicAdd(&states[job_ix].undecided, count);
            if at + count > params.list_capacity {
                break;
            }
        }
        let place = select(firstTrailingBit(left.x), 32u + firstTrailingBit(left.y), left.x == 0u);
        let id = 4u * quad_of_chunk(chunk.ix, place / 4u) + place % 4u;
        scratch[area.list_keys + at] = key_in_chunk(row, chunk, id);
        scratch[area.list_ids + at] = id;
        continuing {
            left &= select(vec2(left.x - 1u, left.y), vec2(0u, left.y - 1u), left.x == 0u);
            at++;
            break if all(left == vec2(0u));
        }
    }
}

fn gather_chunk(job_ix: u32, job: Job, state: Standing, plan: Plan, ix: u32) {
    let row = row_of(job);
    let chunk = open_chunk(row, ix);
    let split = split_of(row, chunk);
    let quads = masked(load_chunk(row, ix, split), split.quick);
    var peak = scratch[job.area.peaks + ix];
    // The quick way knows only lower ends.
    let headed = precedes(best_rank_of(peak, ix), state.sure.first);
    peak = peak_in_band(row, chunk, state.band, peak, headed);

    var sorting: Sorting;
    var left = quads_in_row(split);
    if suits(plan.slope, peak) & has_gate_in(plan.sure, ix) & has_gate_in(plan.maybe, ix) & !headed & (split.whole != 0u) {
        let quick = sort_quickly(quads, split, plan.slope, peak, gate_in(plan.sure, ix), gate_in(plan.maybe, ix));
        let unmarked = countOneBits(split.quick & ~quick.undecided);
        if !plan.maybe.bottomless | (quick.sums.count == unmarked.x + unmarked.y) {
            sorting = quick;
            left = split.careful;
        }
    }
    for (; left != 0u; left = without_lowest_bit(left)) {
        let nth = firstTrailingBit(left);
        let tokens = chunk_tokens(row, chunk, nth);
        let is_sure = each_in(tokens, state.sure);
        let d = distances(falloff(peak, plan.scale), only(tokens, is_sure).keys);
        sorting.sums.weight += weight_units(d);
        sorting.sums.moment += moment_units(d);
        sorting.sums.count += sum_of(vec4u(is_sure));
        let undecided = bits_of(each_in(tokens, state.maybe) & !is_sure) << (4u * (nth % 8u));
        sorting.undecided |= select(vec2(undecided, 0u), vec2(0u, undecided), nth >= 8u);
    }

    if !plan.keeps_sums {
        store_sums(job.area, ix, sorting.sums, plan.with_moment);
    }
    if state.is_rebased {
        scratch[job.area.band_peaks + ix] = peak;
    }
    if any(sorting.undecided != vec2(0u)) {
        list_undecided(job_ix, job.area, row, chunk, sorting.undecided);
    }
}

// A bit for each of the invocation's chunks that must be read. It leaves the others' summaries.
fn chunks_to_read(job: Job, state: Standing, action: Action, share: Share) -> u32 {
    var to_read = 0u;
    for (var ix = select(share.end, share.first, gathers(action)); ix < share.end; ix += WEAVE) {
        let peak = scratch[job.area.peaks + ix];
        let headed = precedes(best_rank_of(peak, ix), state.band.first);
        if select(may_reach(peak, ix, state.maybe.last), headed, has(action.flags, ACTION_MENDS_SUMS)) {
            to_read |= 1u << ((ix - share.first) / WEAVE);
            continue;
        }
        if action.kind != ACTION_XTC && !has(action.flags, ACTION_MENDS_SUMS) {
            store_sums(job.area, ix, Sums(), has(action.flags, ACTION_WITH_MOMENTS));
        }
        if state.is_rebased {
            scratch[job.area.band_peaks + ix] = peak;
        }
    }
    return to_read;
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let progress = states[job_ix].progress;
    let bracket = states[job_ix].bracket;
    var state = Standing(progress.band, bracket.sure, bracket.maybe, progress.peaks != job.area.peaks);
    let action = actions[progress.action];
    if action.kind == ACTION_MEASURE {
        state.sure = state.band;
        state.maybe = state.band;
    }
    let scale = scale_of(action, progress);
    let with_moment = has(action.flags, ACTION_WITH_MOMENTS);
    var plan = Plan(scale, slope_of(scale), limit_of(state.sure.last), limit_of(state.maybe.last), with_moment, action.kind == ACTION_XTC);
    if with_moment | !plan.sure.usable | !plan.maybe.usable {
        plan.slope.highest_peak = KEY_NONE;
    }

    let share = share_of(id.x);
    var to_read = chunks_to_read(job, state, action, share);
    if to_read != 0u {
        loop {
            gather_chunk(job_ix, job, state, plan, share.first + WEAVE * firstTrailingBit(to_read));
            continuing {
                to_read = without_lowest_bit(to_read);
                break if to_read == 0u;
            }
        }
    }
}
