// Weighs the tokens that a step is sure to keep, and lists the undecided ones.
// An invocation takes whole chunks. A chunk whose peak is out of reach is not read.
// import source/registers
// import filters/steps

struct Sorting {
    sums: Sums,
    // A bit for each token.
    undecided: vec2u,
}

// A band's end as the quick way sees it, in one chunk.
struct Limit {
    // The lowest logit that is kept.
    value: f32,
    // The end does not part equal logits of this chunk, and comparing floats with it is exact.
    usable: bool,
}

fn limit_of(last: Rank, ix: u32, deepest: u32) -> Limit {
    let keeps_all_ties = worst_rank_of(0u, ix).id <= last.id;
    let keeps_no_ties = best_rank_of(0u, ix).id > last.id;
    let key = min(last.key + u32(!keeps_all_ties), KEY_INF - 1u);
    const SMALLEST = 2u << 23u;
    let near_zero = key - (KEY_ZERO - SMALLEST) <= 2u * SMALLEST;
    let value = value_of(key);
    let clear_of_floor = (value > QUICK_FLOOR) | (deepest < RAW_QUICK_FLOOR);
    // The floor itself stays out, since masked tokens stand on it.
    let above_floor = max(value, QUICK_FLOOR * (1.0 - 0x1p-20f));
    return Limit(above_floor, (keeps_all_ties | keeps_no_ties) & !near_zero & clear_of_floor);
}

fn sort_quickly(quads: Quads, split: Split, slope: Slope, sure: f32, maybe: f32) -> Sorting {
    var weight = 0u;
    var sure_bits = vec2(0u);
    var maybe_bits = vec2(0u);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let values = quick_values(quads[nth]);
        let is_sure = values >= vec4(sure);
        let d = quick_distances(slope, select(vec4(QUICK_FLOOR), values, is_sure));
        // The last quad takes back what its copies added.
        weight += select(1u, split.whole - 15u, nth == 15u) * weight_units(d);
        let places = vec4(1u, 2u, 4u, 8u) << vec4(4u * (nth % 8u));
        sure_bits[nth / 8u] += sum_of(select(vec4(0u), places, is_sure));
        maybe_bits[nth / 8u] += sum_of(select(vec4(0u), places, values >= vec4(maybe)));
    }
    let counts = countOneBits(sure_bits & split.quick);
    return Sorting(Sums(weight, 0u, counts.x + counts.y), maybe_bits & ~sure_bits & split.quick);
}

// Weights are measured from the band's own peak, so that they cannot underflow.
fn peak_in_band(row: Row, chunk: Chunk, band: Band, row_peak: u32) -> u32 {
    let headed = precedes(best_rank_of(row_peak, chunk.ix), band.first);
    var peak = select(row_peak, KEY_NONE, headed);
    for (var nth = select(CHUNK_QUADS, 0u, headed); nth < CHUNK_QUADS; nth++) {
        peak = max(peak, max_of(within(chunk_tokens(row, chunk, nth), band).keys));
    }
    return peak;
}

// The tokens are listed only if there is room for them all, but always counted.
fn list_undecided(job_ix: u32, row: Row, chunk: Chunk, undecided: vec2u) {
    let count = countOneBits(undecided.x) + countOneBits(undecided.y);
    var at = atomicAdd(&counters[job_ix], count);
    var left = select(vec2(0u), undecided, at + count <= params.list_capacity);
    for (; any(left != vec2(0u)); at++) {
        let place = select(firstTrailingBit(left.x), 32u + firstTrailingBit(left.y), left.x == 0u);
        let id = 4u * quad_of_chunk(chunk.ix, place / 4u) + place % 4u;
        scratch[row.area + params.list_keys_at + at] = key_in_chunk(row, chunk, id);
        scratch[row.area + params.list_ids_at + at] = id;
        left &= select(vec2(left.x - 1u, left.y), vec2(0u, left.y - 1u), left.x == 0u);
    }
}

fn gather_chunk(job_ix: u32, job: Job, state: State, step: Step, ix: u32) {
    let row = row_of(job);
    let chunk = open_chunk(row, ix);
    let split = split_of(chunk);
    let quads = load_chunk(row, ix, split);
    let row_peak = scratch[job.area + params.peaks_at + ix];
    let peak = peak_in_band(row, chunk, state.band, row_peak);
    let scale = scale_of(step, state);
    let with_moment = has(step.flags, STEP_WITH_MOMENTS);

    let slope = slope_of(peak, scale);
    let deepest = deepest_of(quads);
    let sure = limit_of(state.sure.last, ix, deepest);
    let maybe = limit_of(state.maybe.last, ix, deepest);
    let one_sided = !precedes(best_rank_of(row_peak, ix), state.sure.first);
    var sorting: Sorting;
    var left = select(ALL_QUADS, 1u, split.whole == 0u);
    if slope.usable & sure.usable & maybe.usable & one_sided & !with_moment & (split.whole != 0u) {
        sorting = sort_quickly(masked(quads, split.quick), split, slope, sure.value, maybe.value);
        left = split.careful;
    }
    for (; left != 0u; left &= left - 1u) {
        let nth = firstTrailingBit(left);
        let tokens = chunk_tokens(row, chunk, nth);
        let is_sure = each_in(tokens, state.sure);
        let d = distances(falloff(peak, scale), only(tokens, is_sure).keys);
        sorting.sums.weight += weight_units(d);
        sorting.sums.moment += moment_units(d);
        sorting.sums.count += sum_of(vec4u(is_sure));
        let undecided = bits_of(each_in(tokens, state.maybe) & !is_sure) << (4u * (nth % 8u));
        sorting.undecided |= select(vec2(undecided, 0u), vec2(0u, undecided), nth >= 8u);
    }

    store_sums(job.area, ix, sorting.sums, with_moment);
    if state.rebased != 0u {
        scratch[job.area + params.band_peaks_at + ix] = peak;
    }
    if any(sorting.undecided != vec2(0u)) {
        list_undecided(job_ix, row, chunk, sorting.undecided);
    }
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

    // A bit for each of the invocation's chunks that must be read.
    var in_reach = 0u;
    let share = share_of(id.x);
    for (var ix = select(share.end, share.first, gathers(step)); ix < share.end; ix += WEAVE) {
        let peak = scratch[job.area + params.peaks_at + ix];
        if may_reach(peak, ix, state.maybe.last) {
            in_reach |= 1u << ((ix - share.first) / WEAVE);
        } else {
            store_sums(job.area, ix, Sums(), has(step.flags, STEP_WITH_MOMENTS));
            if state.rebased != 0u {
                scratch[job.area + params.band_peaks_at + ix] = peak;
            }
        }
    }
    if in_reach != 0u {
        loop {
            gather_chunk(job_ix, job, state, step, share.first + WEAVE * firstTrailingBit(in_reach));
            continuing {
                in_reach &= in_reach - 1u;
                break if in_reach == 0u;
            }
        }
    }
}
