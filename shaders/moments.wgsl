// For top-n-sigma: each chunk's mean distance from its peak, and its sum of squared deviations,
// both in units of the chunk's own span so that no logit can overflow them.
// import row
// import weights

fn deviations(f: Falloff, keys: vec4u, mean: f32) -> vec4f {
    return select(distances(f, keys) - mean, vec4(0.0), keys < vec4(f.lowest_key));
}

fn chunk_moments(row: Row, ix: u32) {
    let chunk = open_chunk(row, ix);
    let peak = peak_of(row.area, ix).x;
    let sum = sum_of_chunk(row.area, ix);
    let f = falloff(peak, span_scale(peak, chunk_bottom(peak, sum)));

    var total = 0u;
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        total += rounded_units(deviations(f, chunk_keys(row, chunk, nth), 0.0));
    }
    let mean = f32(total) / CHUNK_ONE / f32(max(sum.count, 1u));

    var squares = 0u;
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let apart = deviations(f, chunk_keys(row, chunk, nth), mean);
        squares += rounded_units(apart * apart);
    }
    scratch[row.area + params.moments_at + ix] = bitcast<vec2u>(vec2(mean, f32(squares) / CHUNK_ONE));
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let job = jobs[params.first_job + id.y];
    if has(job.flags, FLAG_SIGMA) {
        let row = row_of(job);
        for (var ix = id.x; ix < params.chunks; ix += grid.x * TILE_CHUNKS) {
            chunk_moments(row, ix);
        }
    }
}
