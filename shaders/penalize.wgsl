// One workgroup a job. Completes the overlay: every quad that a bias or a penalty touches gets a
// patch of four replacement keys, so the work grows with the history and not with the vocabulary.
// import arithmetic
// import drafts
// import history
// import raw

// The scratch areas, as single words.
@group(0) @binding(4) var<storage, read_write> cells: array<atomic<u32>>;

// Until it is edited, a token's cell holds its count in the output, and these flags.
const IN_PROMPT = 1u << 31u;
const BIASED = 1u << 30u;

var<workgroup> sh_quads: atomic<u32>;
var<workgroup> sh_patches: atomic<u32>;

// Two words of allowed tokens, the patched quads, and the first patch.
fn overlay_of(job: Job, quad: u32) -> u32 {
    return 2u * (job.area + params.overlay_at) + 4u * chunk_of_quad(quad);
}

fn patched_quad_at(job: Job, ix: u32) -> u32 {
    return 2u * (job.area + params.patched_quads_at) + ix;
}

fn patch_at(job: Job, ix: u32) -> u32 {
    return 2u * (job.area + params.patches_at) + 4u * ix;
}

fn patch_of(job: Job, quad: u32) -> u32 {
    let overlay = overlay_of(job, quad);
    let before = atomicLoad(&cells[overlay + 2u]) & ((1u << nth_in_chunk(quad)) - 1u);
    return patch_at(job, atomicLoad(&cells[overlay + 3u]) + countOneBits(before));
}

fn mark(job: Job, token: u32) {
    let quad = token / 4u;
    let bit = 1u << nth_in_chunk(quad);
    if token < params.vocab && !has(atomicOr(&cells[overlay_of(job, quad) + 2u], bit), bit) {
        atomicStore(&cells[patched_quad_at(job, atomicAdd(&sh_quads, 1u))], quad);
    }
}

fn ban(job: Job, token: u32) {
    let place = 4u * nth_in_chunk(token / 4u) + token % 4u;
    atomicAnd(&cells[overlay_of(job, token / 4u) + place / 32u], ~(1u << (place % 32u)));
}

// Positions past the history are the drafts before this job's own.
fn token_at(job: Job, history: History, position: u32) -> u32 {
    if position >= history.length {
        return draft_token(job, position - history.length);
    }
    if has(job.flags, FLAG_SEQUENCE) {
        return sequences[entry_at(job.history_at, position)];
    }
    return words[job.history_at + position];
}

fn edit_unless_biased(job: Job, cell: u32, key: u32) {
    let seen = atomicLoad(&cells[cell]);
    if !has(seen, BIASED) {
        atomicStore(&cells[cell], edited(job, key, seen, 0u));
    }
}

fn edited(job: Job, key: u32, seen: u32, bias: u32) -> u32 {
    let count = seen & ~IN_PROMPT;
    var logit = bits_of_keys(vec4(key)).x;
    if bias != 0u {
        logit = plus(logit, bias);
    }
    if seen != 0u && job.repetition != 1.0 {
        let repetition = bitcast<u32>(job.repetition);
        logit = select(over(logit, repetition), times(logit, repetition), has(logit, SIGN_BIT));
    }
    if count != 0u {
        logit = plus(logit, times(bitcast<u32>(-job.frequency), bitcast<u32>(f32(count))));
        logit = plus(logit, bitcast<u32>(-job.presence));
    }
    let finite = key != KEY_NONE && key < KEY_INF;
    return select(select(key, keys_of_bits(vec4(logit)).x, finite), KEY_NONE, bias == BITS_NEG_INF);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job = jobs[params.first_job + group.y];
    let history = history_of(job);
    let end = history.length + job.position;
    let begin = end - min(end, job.window);
    if lane == 0u {
        atomicStore(&sh_quads, 0u);
        atomicStore(&sh_patches, 0u);
    }
    workgroupBarrier();

    if history.output_length + job.position < job.min_tokens {
        for (var i = lane; i < job.stop_count; i += LANES) {
            ban(job, words[job.stops_at + i]);
        }
    }
    for (var i = lane; i < job.bias_count; i += LANES) {
        mark(job, words[job.bias_at + 2u * i]);
    }
    for (var position = begin + lane; position < end; position += LANES) {
        mark(job, token_at(job, history, position));
    }
    storageBarrier();
    workgroupBarrier();

    // A chunk's patches lie together. Its first patched quad claims the room.
    let quads = atomicLoad(&sh_quads);
    for (var i = lane; i < quads; i += LANES) {
        let quad = atomicLoad(&cells[patched_quad_at(job, i)]);
        let patched = atomicLoad(&cells[overlay_of(job, quad) + 2u]);
        if firstTrailingBit(patched) == nth_in_chunk(quad) {
            atomicStore(&cells[overlay_of(job, quad) + 3u], atomicAdd(&sh_patches, countOneBits(patched)));
        }
    }
    for (var i = lane; i < 2u * quads; i += LANES) {
        atomicStore(&cells[patch_at(job, 0u) + 2u * i], 0u);
        atomicStore(&cells[patch_at(job, 0u) + 2u * i + 1u], 0u);
    }
    storageBarrier();

    for (var i = lane; i < job.bias_count; i += LANES) {
        let token = words[job.bias_at + 2u * i];
        atomicOr(&cells[patch_of(job, token / 4u) + token % 4u], BIASED);
    }
    for (var position = begin + lane; position < end; position += LANES) {
        let token = token_at(job, history, position);
        if token < params.vocab {
            let cell = patch_of(job, token / 4u) + token % 4u;
            if position < history.prompt_length {
                atomicOr(&cells[cell], IN_PROMPT);
            } else {
                atomicAdd(&cells[cell], 1u);
            }
        }
    }
    storageBarrier();

    for (var i = lane; i < quads; i += LANES) {
        let quad = atomicLoad(&cells[patched_quad_at(job, i)]);
        let cell = patch_of(job, quad);
        let keys = raw_keys(job.start, quad);
        edit_unless_biased(job, cell, keys.x);
        edit_unless_biased(job, cell + 1u, keys.y);
        edit_unless_biased(job, cell + 2u, keys.z);
        edit_unless_biased(job, cell + 3u, keys.w);
    }
    storageBarrier();

    for (var i = lane; i < job.bias_count; i += LANES) {
        let token = words[job.bias_at + 2u * i];
        let cell = patch_of(job, token / 4u) + token % 4u;
        let seen = atomicLoad(&cells[cell]) & ~BIASED;
        let key = raw_keys(job.start, token / 4u)[token % 4u];
        atomicStore(&cells[cell], edited(job, key, seen, words[job.bias_at + 2u * i + 1u]));
    }
}
