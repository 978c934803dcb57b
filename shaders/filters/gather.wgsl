// Weighs the tokens that a step is sure to keep, and lists the undecided ones.
// An invocation takes whole chunks. A chunk whose peak is out of reach is not read.
// import filters/limits
// import filters/steps
// import shared/scratch_words

struct Sorting {
    sums: Sums,
    // A bit for each token.
    undecided: vec2u,
}

// What holds for all of a job's chunks.
struct Task {
    scale: Scale,
    slope: Slope,
    sure: Limit,
    maybe: Limit,
    with_moment: bool,
    keeps_sums: bool,
}

fn sort_quickly(quads: Quads, split: Split, slope: Slope, peak: u32, sure: Gate, maybe: Gate) -> Sorting {
    var weight = 0u;
    // A float holds the bits of four quads exactly.
    var sure_marks = vec4(0.0);
    var maybe_marks = vec4(0.0);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let values = quick_values(quads[nth]);
        let is_sure = passes(sure, values);
        // The last quad takes back what its copies added.
        weight += select(1u, split.whole - 15u, nth == 15u) * units_of(exp2(-quick_distances(slope, peak, values)), is_sure);
        let places = vec4(1.0, 2.0, 4.0, 8.0) * f32(1u << (4u * (nth % 4u)));
        sure_marks[nth / 4u] = add_products(sure_marks[nth / 4u], is_sure, places);
        maybe_marks[nth / 4u] = add_products(maybe_marks[nth / 4u], passes(maybe, values), places);
    }
    let sure_bits = joined(sure_marks) & split.quick;
    let counts = countOneBits(sure_bits);
    return Sorting(Sums(weight, 0u, counts.x + counts.y), joined(maybe_marks) & split.quick & ~sure_bits);
}

fn joined(marks: vec4f) -> vec2u {
    // Beside 2^23 a float's mantissa is the integer itself.
    let halves = bitcast<vec4u>(marks + 0x1p23f);
    return (halves.xz & vec2(0xffffu)) | (halves.yw << vec2(16u));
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
fn list_undecided(job_ix: u32, row: Row, chunk: Chunk, undecided: vec2u) {
    let count = countOneBits(undecided.x) + countOneBits(undecided.y);
    var left = undecided;
    var at = NOWHERE;
    loop {
        if at == NOWHERE {
            at = atomicAdd(&counters[job_ix], count);
            if at + count > params.list_capacity {
                break;
            }
        }
        let place = select(firstTrailingBit(left.x), 32u + firstTrailingBit(left.y), left.x == 0u);
        let id = 4u * quad_of_chunk(chunk.ix, place / 4u) + place % 4u;
        scratch[row.area + params.list_keys_at + at] = key_in_chunk(row, chunk, id);
        scratch[row.area + params.list_ids_at + at] = id;
        continuing {
            left &= select(vec2(left.x - 1u, left.y), vec2(0u, left.y - 1u), left.x == 0u);
            at++;
            break if all(left == vec2(0u));
        }
    }
}

fn gather_chunk(job_ix: u32, job: Job, state: State, task: Task, ix: u32) {
    let row = row_of(job);
    let chunk = open_chunk(row, ix);
    let split = split_of(row, chunk);
    let quads = masked(load_chunk(row, ix, split), split.quick);
    var peak = scratch[job.area + params.peaks_at + ix];
    // The quick way knows only lower ends.
    let headed = precedes(best_rank_of(peak, ix), state.sure.first);
    peak = peak_in_band(row, chunk, state.band, peak, headed);

    var sorting: Sorting;
    var left = quads_in_row(split);
    if suits(task.slope, peak) & has_gate_in(task.sure, ix) & has_gate_in(task.maybe, ix) & !headed & (split.whole != 0u) {
        let quick = sort_quickly(quads, split, task.slope, peak, gate_in(task.sure, ix), gate_in(task.maybe, ix));
        let unmarked = countOneBits(split.quick & ~quick.undecided);
        if !task.maybe.bottomless | (quick.sums.count == unmarked.x + unmarked.y) {
            sorting = quick;
            left = split.careful;
        }
    }
    for (; left != 0u; left &= left - 1u) {
        let nth = firstTrailingBit(left);
        let tokens = chunk_tokens(row, chunk, nth);
        let is_sure = each_in(tokens, state.sure);
        let d = distances(falloff(peak, task.scale), only(tokens, is_sure).keys);
        sorting.sums.weight += weight_units(d);
        sorting.sums.moment += moment_units(d);
        sorting.sums.count += sum_of(vec4u(is_sure));
        let undecided = bits_of(each_in(tokens, state.maybe) & !is_sure) << (4u * (nth % 8u));
        sorting.undecided |= select(vec2(undecided, 0u), vec2(0u, undecided), nth >= 8u);
    }

    if !task.keeps_sums {
        store_sums(job.area, ix, sorting.sums, task.with_moment);
    }
    if state.rebased != 0u {
        scratch[job.area + params.band_peaks_at + ix] = peak;
    }
    if any(sorting.undecided != vec2(0u)) {
        list_undecided(job_ix, row, chunk, sorting.undecided);
    }
}

// A bit for each of the invocation's chunks that must be read. It leaves the others' summaries.
fn chunks_to_read(job: Job, state: State, step: Step, share: Share) -> u32 {
    var to_read = 0u;
    for (var ix = select(share.end, share.first, gathers(step)); ix < share.end; ix += WEAVE) {
        let peak = scratch[job.area + params.peaks_at + ix];
        let headed = precedes(best_rank_of(peak, ix), state.band.first);
        if select(may_reach(peak, ix, state.maybe.last), headed, has(step.flags, STEP_MENDS_SUMS)) {
            to_read |= 1u << ((ix - share.first) / WEAVE);
            continue;
        }
        if step.kind != STEP_XTC && !has(step.flags, STEP_MENDS_SUMS) {
            store_sums(job.area, ix, Sums(), has(step.flags, STEP_WITH_MOMENTS));
        }
        if state.rebased != 0u {
            scratch[job.area + params.band_peaks_at + ix] = peak;
        }
    }
    return to_read;
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    var state = states[job_ix];
    let step = steps[state.step];
    if step.kind == STEP_MEASURE {
        state.sure = state.band;
        state.maybe = state.band;
    }
    let scale = scale_of(step, state);
    let with_moment = has(step.flags, STEP_WITH_MOMENTS);
    var task = Task(scale, slope_of(scale), limit_of(state.sure.last), limit_of(state.maybe.last), with_moment, step.kind == STEP_XTC);
    if with_moment | !task.sure.usable | !task.maybe.usable {
        task.slope.highest_peak = KEY_NONE;
    }

    let share = share_of(id.x);
    var to_read = chunks_to_read(job, state, step, share);
    if to_read != 0u {
        loop {
            gather_chunk(job_ix, job, state, task, share.first + WEAVE * firstTrailingBit(to_read));
            continuing {
                to_read &= to_read - 1u;
                break if to_read == 0u;
            }
        }
    }
}
