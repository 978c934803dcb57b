// What the first pass over a row leaves for each chunk: its peak and, if the job asks, its sums,
// and the peak and weight of the raw logits for logprobs and scores.
// import filters/careful
// import source/registers

// What is wanted of one view of the row.
struct Wanted {
    weights: bool,
    moments: bool,
    scale: Scale,
    slope: Slope,
}

fn wanted_at(scale: Scale, weights: bool, moments: bool) -> Wanted {
    return Wanted(weights, moments, scale, slope_of(scale));
}

fn quick_sums(row: Row, quads: Quads, split: Split, slope: Slope, peak: u32) -> Sums {
    var sums: Sums;
    var after = 0u;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let d = quick_distances(slope, peak, quick_values(quads[nth], after));
        sums.weight += times_counted(split, nth) * weight_units(d);
        if !GUIDES && MOMENTS && !row.raw {
            sums.moment += times_counted(split, nth) * moment_units(d);
        }
        if MOMENTS && nth % 4u == 3u {
            after = not_before(sums.weight | sums.moment);
        }
    }
    return sums;
}

struct Extremes {
    peak: u32,
    // Of the unmasked quads, so that it shows the row's own -inf.
    deepest: u32,
}

fn summarize(row: Row, chunk: Chunk, split: Split, quads: Quads, ends: Extremes, wanted: Wanted) -> Summary {
    let has_nan = (ends.peak > KEY_INF) | (ends.deepest > (RAW_NEG_INF | RAW_SLACK));
    let is_odd = has_nan | (split.whole == 0u);
    // A token at -inf weighs nothing on the quick way, but it would be counted.
    let miscounts = wanted.weights & !row.raw & (ends.deepest >= RAW_NEG_INF);
    var summary = Summary(ends.peak, Sums(0u, 0u, count_of(split.quick)));
    var careful = split.careful;
    if is_odd | miscounts {
        summary = Summary();
        careful = quads_in_row(split);
    }
    summary = count_carefully(summary, row, chunk, careful);

    if (WEIGHS || RAW) && wanted.weights && summary.peak != KEY_NONE {
        careful = quads_in_row(split);
        // Guidance leaves no registers for a moment.
        if suits(wanted.slope, summary.peak) & !is_odd & !(GUIDES && wanted.moments) {
            let quick = quick_sums(row, quads, split, wanted.slope, summary.peak);
            summary.sums = Sums(quick.weight, quick.moment, summary.sums.count);
            careful = split.careful;
        }
        if careful != 0u {
            summary = weigh_carefully(summary, row, chunk, careful, wanted.scale);
        }
    }
    return summary;
}

fn store_raw(job: Job, ix: u32, raw: Summary) {
    scratch[job.area.raw_peaks + ix] = raw.peak;
    scratch[job.area.raw_weights + ix] = raw.sums.weight;
}

// Two rows of 16 bits do not, beside the weighing.
const FITS_REGISTERS = !GUIDES || !WEIGHS || STORED_DTYPE == DTYPE_F32;

// A chunk as it was loaded.
struct Held {
    split: Split,
    quads: Quads,
    peak: u32,
}

fn scan_chunk(job: Job, wanted: Wanted, ix: u32) -> Held {
    let row = first_row_of(job);
    let chunk = open_chunk(row, ix);
    let split = split_of(row, chunk);
    let raw_row = raw_row_of(job);
    let raw_chunk = open_chunk(raw_row, ix);
    // Under guidance the chunk in registers is not the raw one, and there is no room for both.
    if GUIDES && RAW && has(job.flags, FLAG_RAW_SUMMARIES) {
        let counted = count_carefully(Summary(), raw_row, raw_chunk, ALL_QUADS);
        store_raw(job, ix, weigh_carefully(counted, raw_row, raw_chunk, ALL_QUADS, NATURAL_SCALE));
    }
    var quads: Quads;
    // Until it is loaded it counts as holding a NaN, which leaves all of it to the careful loops.
    var ends = Extremes(HIGHEST_NAN_KEY, 0xffffffffu);
    if FITS_REGISTERS {
        quads = load_chunk(row, ix, split);
        ends = Extremes(peak_of(quads), deepest_of(quads));
    }
    if !GUIDES && RAW && has(job.flags, FLAG_RAW_SUMMARIES) {
        let at_one = wanted_at(NATURAL_SCALE, true, false);
        store_raw(job, ix, summarize(raw_row, raw_chunk, split_of(row, raw_chunk), quads, ends, at_one));
    }
    let allowed = masked(quads, split.quick);
    let summary = summarize(row, chunk, split, allowed, Extremes(peak_of(allowed), ends.deepest), wanted);
    scratch[job.area.peaks + ix] = summary.peak;
    if WEIGHS && wanted.weights {
        store_sums(job.area, ix, summary.sums, wanted.moments);
    }
    return Held(split, quads, ends.peak);
}

// The invocation's job. The first of its invocations also sets up its state.
fn start_job(id: vec3u) -> Job {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    if id.x == 0u {
        states[job_ix].progress.action = job.first_action;
        states[job_ix].progress.band = WHOLE_ROW;
        states[job_ix].progress.peaks = job.area.peaks;
        states[job_ix].progress.top = KEY_NONE;
    }
    return job;
}
