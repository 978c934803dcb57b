// One workgroup a job. Writes the tokens that a top-k job kept, in rank order: k logits, then k ids.
// import probability

var<workgroup> sh_tokens: array<vec2u, MAX_SORTED>;
var<workgroup> sh_count: atomic<u32>;

fn keep(key: u32, id: u32) {
    if key != KEY_NONE {
        sh_tokens[atomicAdd(&sh_count, 1u)] = vec2(key, id);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    let row = row_of(job);
    if lane == 0u {
        atomicStore(&sh_count, 0u);
    }
    workgroupBarrier();
    for (var ix = lane; ix < params.chunks; ix += LANES) {
        if state.status == STATUS_OK && !precedes(state.band.last, peak_of(job.area, ix)) {
            let chunk = open_chunk(row, ix);
            for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
                let ids = ids_of_quad(quad_of_chunk(ix, nth));
                let keys = kept_keys(state, chunk_keys(row, chunk, nth), ids);
                keep(keys.x, ids.x);
                keep(keys.y, ids.y);
                keep(keys.z, ids.z);
                keep(keys.w, ids.w);
            }
        }
    }
    workgroupBarrier();

    let count = atomicLoad(&sh_count);
    let k = params.run_width;
    for (var i = lane; i < k; i += LANES) {
        var token = vec2(KEY_NONE, params.fallback_token);
        var rank = i;
        if i < count {
            token = sh_tokens[i];
            rank = 0u;
            for (var other = 0u; other < count; other++) {
                rank += u32(precedes(sh_tokens[other], token));
            }
        }
        let at = params.output_at + 2u * k * job.slot + rank;
        output[at] = bits_of_keys(vec4(token.x)).x;
        output[at + k] = token.y;
    }
}
