// For top-n-sigma: each chunk's mean gap from its peak, and its sum of squared deviations. Both
// are in units of the chunk's own span, so that no logit can overflow them.
// import filters/actions
// import shared/scratch_words
// import source/registers

// A chunk's 64 gaps, and their squares, add up within one word.
const SPREAD_ONE = 0x1p25f;

// The sum of four amounts in [0, 1/4], in SPREAD_ONE units of four times as much. Two floats add up
// alike in either order, and `saturate`, which costs a GPU nothing, keeps the pairs apart.
fn spread_units(quarters: vec4f) -> u32 {
    let amounts = saturate(quarters);
    let pairs = saturate(amounts.xz + amounts.yw);
    return u32(i32(saturate(pairs.x + pairs.y) * (4.0 * SPREAD_ONE) + 0.5));
}

struct Spread {
    // The scale whose unit is the span has this exponent.
    exponent: i32,
    count: u32,
    // In SPREAD_ONE units.
    gaps: u32,
    squares: u32,
}

fn mean_of(spread: Spread) -> f32 {
    return pinned(f32(spread.gaps) * (1.0 / SPREAD_ONE) / f32(max(spread.count, 1u)));
}

// The lowest logit, if no NaN is among them. As signed integers the bits of positive floats are in
// order, and those of every negative one are below zero. So the least of them is the lowest logit
// unless it is negative, and then `deepest_of` knows.
fn bottom_of(quads: Quads) -> u32 {
    var least = i32(~SIGN_BIT);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let raw = bitcast<vec4i>(quads[nth]);
        least = min(min(min(min(least, raw.x), raw.y), raw.z), raw.w);
    }
    return key_of_raw(select(deepest_of(quads), bitcast<u32>(least), least >= 0));
}

fn quick_spread(quads: Quads, slope: Slope, peak: u32, exponent: i32) -> Spread {
    var spread = Spread(exponent, 4u * CHUNK_QUADS, 0u, 0u);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        spread.gaps += units_above_one(quick_distances(slope, peak, quick_values(quads[nth], 0u)) + 1.0);
    }
    spread.gaps *= u32(SPREAD_ONE / CHUNK_ONE);
    let halved = Slope(0.5 * slope.scale, slope.lowest_peak, slope.highest_peak);
    let half_mean = 0.5 * mean_of(spread);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let half_apart = quick_distances(halved, peak, quick_values(quads[nth], 0u)) - half_mean;
        spread.squares += spread_units(half_apart * half_apart);
    }
    return spread;
}

// Goes over the chunk three times: for its span, its mean and its squares.
fn careful_spread(row: Row, chunk: Chunk, band: Band, peak: u32) -> Spread {
    var spread: Spread;
    var bottom = peak;
    for (var turn = 0u; turn < 3u * CHUNK_QUADS; turn++) {
        let keys = within(chunk_tokens(row, chunk, turn % CHUNK_QUADS), band).keys;
        let counts = keys >= vec4(lowest_key_beside(peak));
        if turn < CHUNK_QUADS {
            bottom = min(bottom, min_of(select(vec4(peak), keys, counts)));
            spread.count += sum_of(vec4u(counts));
            spread.exponent = span_scale(peak, bottom).exponent;
        } else {
            let squaring = turn >= 2u * CHUNK_QUADS;
            let gaps = distances(falloff(peak, Scale(spread.exponent, 1.0)), keys);
            let apart = select(vec4(0.0), gaps - select(0.0, mean_of(spread), squaring), counts);
            let units = spread_units(0.25 * apart * select(vec4(1.0), apart, squaring));
            spread.gaps += select(units, 0u, squaring);
            spread.squares += select(0u, units, squaring);
        }
    }
    return spread;
}

fn spread_chunk(job: Job, progress: Progress, ix: u32) {
    let row = row_of(job);
    let chunk = open_chunk(row, ix);
    let split = split_of(row, chunk);
    let quads = load_chunk(row, ix, split);
    let row_peak = scratch[job.area.peaks + ix];
    let peak = scratch[progress.peaks + ix];
    let bottom = bottom_of(quads);
    let exponent = span_scale(peak, bottom).exponent;
    let slope = slope_of(Scale(select(exponent, 0, bottom == peak), 1.0));

    let untouched = all(split.quick == vec2(0xffffffffu));
    let starts_in_band = !precedes(best_rank_of(row_peak, ix), progress.band.first);
    let in_band = starts_in_band & !precedes(progress.band.last, worst_rank_of(bottom, ix));
    let quick = untouched & in_band & suits(slope, peak) & (bottom > key_of_raw(RAW_QUICK_FLOOR)) & (bottom <= peak);
    let in_reach = may_reach(peak, ix, progress.band.last);
    var spread: Spread;
    if quick {
        spread = quick_spread(quads, slope, peak, exponent);
    } else if in_reach {
        spread = careful_spread(row, chunk, progress.band, peak);
    }
    let at = job.area.spreads + ix;
    scratch[at] = bitcast<u32>(spread.exponent << SPREAD_COUNT_BITS) | spread.count;
    scratch[at + params.chunks] = bitcast<u32>(mean_of(spread));
    scratch[at + 2u * params.chunks] = bitcast<u32>(f32(spread.squares) * (1.0 / SPREAD_ONE));
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let progress = states[job_ix].progress;
    let share = share_of(id.x);
    var ix = share.first;
    // This is a `for`. A software driver would take a turn of that even in lanes that have no chunk.
    if actions[progress.action].kind == ACTION_TOP_N_SIGMA && ix < share.end {
        loop {
            spread_chunk(jobs[job_ix], progress, ix);
            continuing {
                ix += WEAVE;
                break if ix >= share.end;
            }
        }
    }
}
