// One workgroup a job. Merges the chunks' moments into the row's deviation, and leaves the lowest
// key that top-n-sigma keeps for `select`.
// import survey

// A chunk's count, mean distance from the row's top and squared deviations, in the row's units.
fn chunk_moments(area: u32, chunk: u32, f: Falloff, row_scale: Scale) -> vec3f {
    let peak = peak_of(area, chunk).x;
    let sum = sum_of_chunk(area, chunk);
    let own = bitcast<vec2f>(scratch[area + params.moments_at + chunk]);
    let shift = clamp(row_scale.exponent - span_scale(peak, chunk_bottom(peak, sum)).exponent, -60, 0);
    let unit = power_of_two(shift);
    let moments = vec3(f32(sum.count), distance_of(f, peak) + own.x * unit, own.y * unit * unit);
    return select(moments, vec3(0.0), peak < f.lowest_key);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    if has(job.flags, FLAG_SIGMA) {
        clear_totals(lane);
        let top = top_key(best_peak(lane, job.area));
        total_chunks(lane, job.area, falloff(top, UNIT_SCALE));
        let count = f32(max(atomicLoad(&sh_totals[TOTAL_COUNT]), 1u));
        let scale = span_scale(top, min(atomicLoad(&sh_totals[TOTAL_BOTTOM]), top));
        let f = falloff(top, scale);
        workgroupBarrier();
        clear_totals(lane);

        var total = vec2(0u);
        for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
            let moments = chunk_moments(job.area, chunk, f, scale);
            total = wide_add(total, wide_of(moments.x * moments.y));
        }
        add_wide_total(TOTAL_MASS, total);
        workgroupBarrier();
        let mean = float_of(wide_total(TOTAL_MASS)) / count;

        var squares = vec2(0u);
        for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
            let moments = chunk_moments(job.area, chunk, f, scale);
            let between = moments.x * (moments.y - mean) * (moments.y - mean);
            squares = wide_add(squares, wide_add(wide_of(between), wide_of(moments.z)));
        }
        add_wide_total(TOTAL_MOMENT, squares);
        workgroupBarrier();

        if lane == 0u {
            let reach = job.sigmas * sqrt(float_of(wide_total(TOTAL_MOMENT)) / count);
            let lowest = lowest_keys_under(f, min(top, KEY_INF), 0.0, 1.0, vec4(max(reach, 1e-37))).x;
            states[job_ix].band.last = vec2(lowest, LAST_ID);
        }
    }
}
