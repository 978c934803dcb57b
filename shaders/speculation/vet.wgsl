// Leaves a word for each chunk of a draft's probabilities, in place of its peak: 1 if some value is no probability.
// import shared/scratch_words
// import source/row

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = jobs[params.first_job + id.y];
    let share = share_of(id.x);
    for (var ix = share.first; ix < share.end; ix += WEAVE) {
        let chunk = open_chunk(row_of(job), ix);
        var is_broken = false;
        for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
            let tokens = chunk_tokens(row_of(job), chunk, nth);
            let is_outside = (tokens.keys < vec4(KEY_ZERO)) | (tokens.keys > vec4(key_of_bits(MOST_PROBABILITY)));
            is_broken |= any(is_outside & (tokens.ids < vec4(params.vocab)));
        }
        scratch[job.area.peaks + ix] = u32(is_broken);
    }
}
