// Adds the band's tokens into bins of distance, by count or by weight.
// Real logits crowd into a few bins of a float's top bits, but spread evenly over these.
// import rounds
// import row

var<workgroup> sh_bins: array<atomic<u32>, BINS>;

// A million weights rounded the same way would add up to an error of 1e-4. Rounded up or down by
// this even spread of offsets, their errors cancel to about 1e-7.
fn dither(ids: vec4u) -> vec4f {
    return bitcast<vec4f>(((ids * 0x9e3779b9u) >> vec4(9u)) | vec4(0x3f800000u)) - 1.0;
}

fn add_to_bin(bin: u32, amount: i32) {
    if bin < BINS {
        atomicAdd(&sh_bins[bin], u32(amount));
    }
}

fn bin_chunks(job: Job, state: State, first: u32, stride: u32) {
    let this_step = current_step(state.steps);
    let f = bin_falloff(job, state.top, this_step);
    let centre = bin_centre(this_step, state.mean);
    let units = bin_units_per_weight(state.mass);
    let row = row_of(job);
    for (var ix = first; ix < params.chunks; ix += stride) {
        let peak = peak_of(job.area, ix);
        if precedes(state.band.last, peak) || (distance_of(f, peak.x) - centre) * state.zoom >= f32(BINS) {
            continue;
        }
        let chunk = open_chunk(row, ix);
        for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
            let keys = chunk_keys(row, chunk, nth);
            let ids = ids_of_quad(quad_of_chunk(ix, nth));
            let d = distances(f, keys);
            let cells = vec4i(floor(min((d - centre) * state.zoom, vec4(f32(BINS)))));
            // Every step that lowers a band's start comes after the quantiles.
            let bins = select(vec4(BINS), vec4u(max(cells, ~cells)), each_reaches(keys, ids, state.band.last));
            let amounts = select(vec4(1), vec4i(weights_at(d) * units + dither(ids)), has(this_step, STEPS_BY_MASS));
            add_to_bin(bins.x, amounts.x);
            add_to_bin(bins.y, amounts.y);
            add_to_bin(bins.z, amounts.z);
            add_to_bin(bins.w, amounts.w);
        }
    }
}

@compute @workgroup_size(HISTOGRAM_LANES)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let job_ix = params.first_job + id.y;
    let state = states[job_ix];
    let bins = select(0u, BINS, needs_histogram(state));
    for (var bin = lane; bin < bins; bin += HISTOGRAM_LANES) {
        atomicStore(&sh_bins[bin], 0u);
    }
    workgroupBarrier();
    if bins != 0u {
        bin_chunks(jobs[job_ix], state, id.x, grid.x * HISTOGRAM_LANES);
    }
    workgroupBarrier();
    for (var bin = lane; bin < bins; bin += HISTOGRAM_LANES) {
        let amount = atomicLoad(&sh_bins[bin]);
        if amount != 0u {
            atomicAdd(&counters[job_ix].bins[bin], amount);
        }
    }
}
