// One workgroup a job. Writes the tokens that a top-k job kept, in rank order: k logits, then k ids.
// import report/probability
// import shared/scratch_quads

var<workgroup> sh_tokens: array<Rank, MAX_SORTED>;
var<workgroup> sh_count: atomic<u32>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let kept = states[job_ix].kept;
    let row = row_of(job);
    if lane == 0u {
        atomicStore(&sh_count, 0u);
    }
    workgroupBarrier();
    for (var ix = lane; ix < params.chunks; ix += LANES) {
        let hot = kept.status == STATUS_OK && may_reach(scratch_word(job.area.peaks + ix), ix, kept.band.last);
        for (var nth = select(CHUNK_QUADS, 0u, hot); nth < CHUNK_QUADS; nth++) {
            let tokens = within(chunk_tokens(row, open_chunk(row, ix), nth), kept.band);
            for (var place = 0u; place < 4u; place++) { // unrolled
                if tokens.keys[place] != KEY_NONE {
                    sh_tokens[atomicAdd(&sh_count, 1u)] = Rank(tokens.keys[place], tokens.ids[place]);
                }
            }
        }
    }
    workgroupBarrier();

    let count = atomicLoad(&sh_count);
    let k = params.run_width;
    for (var i = lane; i < k; i += LANES) {
        var token = Rank(KEY_NONE, params.fallback_token);
        var place = i;
        if i < count {
            token = sh_tokens[i];
            place = 0u;
            for (var other = 0u; other < count; other++) {
                place += u32(precedes(sh_tokens[other], token));
            }
        }
        let at = params.output_at + 2u * k * job.slot + place;
        output[at] = bits_of_key(token.key);
        output[at + k] = token.id;
    }
}
