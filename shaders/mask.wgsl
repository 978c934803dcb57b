// Starts a job's overlay: regroups its allowed-token mask by chunk, with no quad patched yet.
// import scratch
// import tiles

fn mask_word(job: Job, ix: u32) -> u32 {
    if ix >= job.mask_words {
        return 0u;
    }
    if has(job.flags, FLAG_BUFFER_MASK) {
        return masks[job.mask_at + ix];
    }
    return words[job.mask_at + ix];
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = jobs[params.first_job + id.y];
    if !has(job.flags, FLAG_EDITED) {
        return;
    }
    var allowed = vec2(0xffffffffu);
    if job.mask_at != NOWHERE {
        allowed = vec2(0u);
        for (var nth = 0u; nth < CHUNK_QUADS / 2u; nth++) {
            let quads = vec2(quad_of_chunk(id.x, nth), quad_of_chunk(id.x, nth + CHUNK_QUADS / 2u));
            let loaded = vec2(mask_word(job, quads.x / 8u), mask_word(job, quads.y / 8u));
            allowed |= ((loaded >> (4u * (quads % 8u))) & vec2(15u)) << vec2(4u * nth);
        }
    }
    let at = job.area + params.overlay_at + 2u * id.x;
    scratch[at] = allowed;
    scratch[at + 1u] = vec2(0u);
}
