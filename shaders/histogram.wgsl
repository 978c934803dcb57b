// Adds the band's tokens into bins of distance, by count or by weight.
// Real logits crowd into a few bins of a float's top bits, but spread evenly over these.
// import rounds
// import row

var<workgroup> sh_bins: array<atomic<u32>, 2u * BINS>;

fn add_to_bin(bin: u32, low: u32, high: u32) {
    if bin < BINS {
        let carried = high + u32(atomicAdd(&sh_bins[bin], low) + low < low);
        // Rare: most weights are under 2^-8.
        if carried != 0u {
            atomicAdd(&sh_bins[BINS + bin], carried);
        }
    }
}

fn bin_chunk(job: Job, state: State, chunk_ix: u32) {
    let this_step = current_step(state.steps);
    let f = bin_falloff(job, state.top, this_step);
    let centre = bin_centre(this_step, state.mean);
    let peak = peak_of(job.area, chunk_ix);
    if precedes(state.band.last, peak) || (distance_of(f, peak.x) - centre) * state.zoom >= f32(BINS) {
        return;
    }
    let row = row_of(job);
    let chunk = open_chunk(row, chunk_ix);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let raw = chunk_keys(row, chunk, nth);
        // Every step that lowers a band's start comes after the quantiles.
        let inside = each_reaches(raw, ids_of_quad(quad_of_chunk(chunk_ix, nth)), state.band.last);
        let d = distances(f, raw);
        let cells = vec4i(floor(min((d - centre) * state.zoom, vec4(f32(BINS)))));
        let bins = select(vec4(BINS), vec4u(max(cells, ~cells)), inside);
        let amounts = measures(has(this_step, STEPS_BY_MASS), d, raw);
        add_to_bin(bins.x, amounts.low.x, amounts.high.x);
        add_to_bin(bins.y, amounts.low.y, amounts.high.y);
        add_to_bin(bins.z, amounts.low.z, amounts.high.z);
        add_to_bin(bins.w, amounts.low.w, amounts.high.w);
    }
}

@compute @workgroup_size(HISTOGRAM_LANES)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + id.y;
    let state = states[job_ix];
    let bins = select(0u, BINS, has(current_step(state.steps), STEPS_BY_HISTOGRAM));
    for (var i = lane; i < 2u * bins; i += HISTOGRAM_LANES) {
        atomicStore(&sh_bins[i], 0u);
    }
    workgroupBarrier();
    if bins != 0u && id.x < params.chunks {
        bin_chunk(jobs[job_ix], state, id.x);
    }
    workgroupBarrier();
    for (var bin = lane; bin < bins; bin += HISTOGRAM_LANES) {
        let low = atomicLoad(&sh_bins[bin]);
        var high = atomicLoad(&sh_bins[BINS + bin]);
        if low != 0u {
            high += u32(atomicAdd(&counters[job_ix].bins[bin], low) + low < low);
        }
        if high != 0u {
            atomicAdd(&counters[job_ix].bins[BINS + bin], high);
        }
    }
}
