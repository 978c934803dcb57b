// Weighs the tokens that an action is sure to keep, and lists the undecided ones.
// An invocation takes whole chunks. A chunk whose peak is out of reach is not read.
// import filters/chunk_sort

// After an action that drops the top, a chunk may hold tokens that come before the band.
fn starts_before_band(sorting: Sorting, row_peak: u32, ix: u32) -> bool {
    return precedes(best_rank_of(row_peak, ix), sorting.band_first);
}

// Such a chunk's weights are measured from the best of its tokens in the band, so that they cannot underflow.
fn peak_in_band(job_ix: u32, row: Row, chunk: Chunk) -> u32 {
    var peak = KEY_NONE;
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        peak = max(peak, max_of(within(chunk_tokens(row, chunk, nth), states[job_ix].progress.band).keys));
    }
    return peak;
}

// Takes the lowest of a chunk's 64 bits, and returns the id of its token.
fn take_token(bits: ptr<function, vec2u>, chunk: Chunk) -> u32 {
    let left = *bits;
    let place = select(firstTrailingBit(left.x), 32u + firstTrailingBit(left.y), left.x == 0u);
    *bits = select(vec2(without_lowest_bit(left.x), left.y), vec2(0u, without_lowest_bit(left.y)), left.x == 0u);
    return 4u * quad_of_chunk(chunk.ix, place / 4u) + place % 4u;
}

// The tokens are listed only if there is room for them all, but always counted.
fn list_undecided(job_ix: u32, area: Area, row: Row, chunk: Chunk, undecided: vec2u) {
    var left = undecided;
    var at = NOWHERE;
    loop {
        // Rare work belongs in a loop, so the first turn claims the room.
        if at == NOWHERE {
            at = atomicAdd(&states[job_ix].undecided, count_of(undecided));
            if at + count_of(undecided) > params.list_capacity {
                break;
            }
        }
        let id = take_token(&left, chunk);
        scratch[area.list_keys + at] = key_in_chunk(row, chunk, id);
        scratch[area.list_ids + at] = id;
        continuing {
            at++;
            break if all(left == vec2(0u));
        }
    }
}

fn store_summary(area: Area, sorting: Sorting, ix: u32, peak: u32, sums: Sums, keeps_sums: bool) {
    // XTC drops tokens from only a few chunks, so it leaves the sums for the pass after it to mend.
    if sorting.action.kind != ACTION_XTC && !keeps_sums {
        store_sums(area, ix, sums, has(sorting.action.flags, ACTION_WITH_MOMENTS));
    }
    if sorting.has_own_peaks {
        scratch[area.band_peaks + ix] = peak;
    }
}

fn gather_chunk(job: Job, sorting: Sorting, ix: u32) {
    let row = row_of(job);
    let chunk = open_chunk(row, ix);
    let row_peak = scratch[job.area.peaks + ix];
    var peak = row_peak;
    if starts_before_band(sorting, row_peak, ix) {
        peak = peak_in_band(sorting.job_ix, row, chunk);
    }
    let sorted = sort_chunk(row, chunk, sorting, row_peak, peak);
    store_summary(job.area, sorting, ix, peak, sorted.sums, false);
    if any(sorted.undecided != vec2(0u)) {
        list_undecided(sorting.job_ix, job.area, row, chunk, sorted.undecided);
    }
}

// A bit for each of the invocation's chunks that must be read. It stores the others' summaries.
fn chunks_to_read(job: Job, sorting: Sorting, share: Share) -> u32 {
    // A pass that only mends keeps the sums of every chunk that is wholly in the band.
    let only_mends = has(sorting.action.flags, ACTION_MENDS_SUMS);
    let last = bracket_of(sorting.job_ix, sorting.action).maybe.last;
    var to_read = 0u;
    for (var ix = share.first; ix < share.end; ix += WEAVE) {
        let peak = scratch[job.area.peaks + ix];
        if starts_before_band(sorting, peak, ix) | (!only_mends & may_reach(peak, ix, last)) {
            to_read |= 1u << ((ix - share.first) / WEAVE);
        } else {
            store_summary(job.area, sorting, ix, peak, Sums(), only_mends);
        }
    }
    return to_read;
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let sorting = sorting_for(job_ix);
    let share = share_of(id.x);
    var left = 0u;
    if gathers(sorting.action) {
        left = chunks_to_read(job, sorting, share);
    }
    // This is a `for`. A software driver would take a turn of that even in lanes that have no chunk.
    if left != 0u {
        loop {
            gather_chunk(job, sorting, share.first + WEAVE * firstTrailingBit(left));
            continuing {
                left = without_lowest_bit(left);
                break if left == 0u;
            }
        }
    }
}
