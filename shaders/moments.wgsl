// For top-n-sigma: each chunk's mean distance from its peak, and its sum of squared deviations,
// both in units of the chunk's own span so that no logit can overflow them.
// import row
// import weights

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = jobs[params.first_job + id.y];
    if !has(job.flags, FLAG_SIGMA) {
        return;
    }
    let row = row_of(job);
    let chunk = open_chunk(row, id.x);
    let peak = peak_of(job.area, id.x).x;
    let sum = sum_of_chunk(job.area, id.x);
    let f = falloff(peak, span_scale(peak, min(sum.extra, peak)));

    var total = vec2(0u);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let keys = chunk_keys(row, chunk, nth);
        total = wide_add(total, wide_sum(wide4_of(select(distances(f, keys), vec4(0.0), keys < vec4(f.lowest_key)))));
    }
    let mean = float_of(total) / f32(max(sum.count, 1u));

    var squares = vec2(0u);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let keys = chunk_keys(row, chunk, nth);
        let deviations = select(distances(f, keys) - mean, vec4(0.0), keys < vec4(f.lowest_key));
        squares = wide_add(squares, wide_sum(wide4_of(deviations * deviations)));
    }
    scratch[job.area + params.moments_at + id.x] = bitcast<vec2u>(vec2(mean, float_of(squares)));
}
