// Starts a job's overlay: regroups its allowed-token mask by chunk, with no quad patched yet.
// import scratch
// import tiles

fn mask_word(job: Job, ix: u32) -> u32 {
    if ix >= job.mask_words {
        return select(0u, 0xffffffffu, job.mask_at == NOWHERE);
    }
    if has(job.flags, FLAG_BUFFER_MASK) {
        return masks[job.mask_at + ix];
    }
    return words[job.mask_at + ix];
}

fn nibbles(word: u32) -> vec4u {
    return (vec4(word) >> vec4(0u, 4u, 8u, 12u)) & vec4(15u);
}

// An invocation takes the eight chunks that share its mask words.
@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = jobs[params.first_job + id.y];
    let first = 8u * id.x;
    if !has(job.flags, FLAG_EDITED) || first >= params.chunks {
        return;
    }
    // Four chunks in each: their first eight quads, then their last eight.
    var front = array(vec4(0u), vec4(0u));
    var back = array(vec4(0u), vec4(0u));
    for (var nth = 0u; nth < CHUNK_QUADS / 2u; nth++) {
        let early = mask_word(job, quad_of_chunk(first, nth) / 8u);
        let late = mask_word(job, quad_of_chunk(first, nth + CHUNK_QUADS / 2u) / 8u);
        front[0] |= nibbles(early) << vec4(4u * nth);
        front[1] |= nibbles(early >> 16u) << vec4(4u * nth);
        back[0] |= nibbles(late) << vec4(4u * nth);
        back[1] |= nibbles(late >> 16u) << vec4(4u * nth);
    }
    for (var i = 0u; i < 8u; i++) {
        let at = job.area + params.overlay_at + 2u * (first + i);
        scratch[at] = vec2(select(front[0], front[1], i >= 4u)[i % 4u], select(back[0], back[1], i >= 4u)[i % 4u]);
        scratch[at + 1u] = vec2(0u);
    }
}
