// A job's overlay, as the kernel that builds it sees it. `source/row` reads it.
//
// Every quad that an edit touches gets a patch of four replacement keys, so the work grows with
// the history and not with the vocabulary.
// import loader
// import shared/ranks

// The scratch areas.
@group(0) @binding(4) var<storage, read_write> cells: array<atomic<u32>>;

// With more edits there are more loops, and software Vulkan caps an invocation's turns of them all.
const EDIT_LANES = select(LANES, 2u * LANES, MATCHES);

// A chunk's words.
const OVERLAY_ALLOWED = 0u;
const OVERLAY_PATCHED = 2u;
const OVERLAY_FIRST_PATCH = 3u;

var<workgroup> sh_quads: atomic<u32>;
var<workgroup> sh_patches: atomic<u32>;

fn overlay_at(job: Job, chunk: u32) -> u32 {
    return job.area.overlay + OVERLAY_WORDS * chunk;
}

fn allowed_word_at(job: Job, quad: u32) -> u32 {
    return overlay_at(job, chunk_of_quad(quad)) + OVERLAY_ALLOWED + nth_in_chunk(quad) / 8u;
}

fn first_bit_of(quad: u32) -> u32 {
    return 4u * (nth_in_chunk(quad) % 8u);
}

fn bit_of(token: u32) -> u32 {
    return 1u << (first_bit_of(token / 4u) + token % 4u);
}

fn patched_quad(job: Job, ix: u32) -> u32 {
    return atomicLoad(&cells[job.area.patched_quads + ix]);
}

// The token's place among the patches' keys, and among their counts.
fn cell_of(job: Job, token: u32) -> u32 {
    let overlay = overlay_at(job, chunk_of_quad(token / 4u));
    let before = atomicLoad(&cells[overlay + OVERLAY_PATCHED]) & ((1u << nth_in_chunk(token / 4u)) - 1u);
    return 4u * (atomicLoad(&cells[overlay + OVERLAY_FIRST_PATCH]) + countOneBits(before)) + token % 4u;
}

// Bans and marks come before `lay_patches`.
fn ban(job: Job, token: u32) {
    if token < params.vocab {
        atomicAnd(&cells[allowed_word_at(job, token / 4u)], ~bit_of(token));
    }
}

fn mark(job: Job, token: u32) {
    let quad = token / 4u;
    let bit = 1u << nth_in_chunk(quad);
    let patched_at = overlay_at(job, chunk_of_quad(quad)) + OVERLAY_PATCHED;
    if token < params.vocab && !has(atomicOr(&cells[patched_at], bit), bit) {
        atomicStore(&cells[job.area.patched_quads + atomicAdd(&sh_quads, 1u)], quad);
    }
}

// Gives each marked quad a patch that holds its allowed keys, and counts of zero.
fn lay_patches(lane: u32, job: Job) {
    storageBarrier();
    workgroupBarrier();
    // A chunk's patches lie together. Its first patched quad claims the room.
    let quads = atomicLoad(&sh_quads);
    for (var i = lane; i < quads; i += EDIT_LANES) {
        let quad = patched_quad(job, i);
        let overlay = overlay_at(job, chunk_of_quad(quad));
        let patched = atomicLoad(&cells[overlay + OVERLAY_PATCHED]);
        if firstTrailingBit(patched) == nth_in_chunk(quad) {
            atomicStore(&cells[overlay + OVERLAY_FIRST_PATCH], atomicAdd(&sh_patches, countOneBits(patched)));
        }
    }
    storageBarrier();
    for (var i = lane; i < quads; i += EDIT_LANES) {
        let quad = patched_quad(job, i);
        let allowed = atomicAnd(&cells[allowed_word_at(job, quad)], ~(15u << first_bit_of(quad))) >> first_bit_of(quad);
        let usable = ((vec4(allowed) & vec4(1u, 2u, 4u, 8u)) != vec4(0u)) & (ids_of_quad(quad) < vec4(params.vocab));
        let keys = select(vec4(KEY_NONE), keys_of_raw(source_of(job), load_raw_quad(source_of(job), quad)), usable);
        let cell = cell_of(job, 4u * quad);
        for (var place = 0u; place < 4u; place++) { // unrolled
            atomicStore(&cells[job.area.patches + cell + place], keys[place]);
            atomicStore(&cells[job.area.occurrences + cell + place], 0u);
            if MATCHES && has(job.flags, FLAG_MATCHES) {
                atomicStore(&cells[job.area.dry_verdicts + cell + place], 0u);
            }
        }
    }
    storageBarrier();
}

fn patched_key(job: Job, cell: u32) -> u32 {
    return atomicLoad(&cells[job.area.patches + cell]);
}

// Only a finite logit is changed.
fn replace_logit(job: Job, cell: u32, old_key: u32, bits: u32) {
    if old_key != KEY_NONE && old_key < KEY_INF {
        atomicStore(&cells[job.area.patches + cell], key_of_bits(bits));
    }
}
