// A row as the filters see it: the logits under the overlay that `edit` built. The kernels after
// `edit` read tokens through here, so that none of them knows about masks or penalties.
// import loader
// import shared/ranks

struct Row {
    source: Source,
    // Those that lie wholly in the row.
    quads: u32,
    area: u32,
    edited: bool,
    // The logits that logprobs come from, in which a NaN counts as -inf.
    raw: bool,
}

// The overlay of one chunk.
struct Chunk {
    ix: u32,
    // A bit for each token that stands as the model left it.
    allowed: vec2u,
    // A bit for each quad whose keys are replaced, and the first of those replacements.
    patched: u32,
    first_patch: u32,
}

fn row_of(job: Job) -> Row {
    let source = Source(job.start, job.dtype, has(job.flags, FLAG_DRAFT_MODEL));
    return Row(source, params.vocab / 4u, job.area, EDITS && has(job.flags, FLAG_EDITED), false);
}

fn raw_row_of(job: Job) -> Row {
    return Row(row_of(job).source, params.vocab / 4u, job.area, false, true);
}

fn open_chunk(row: Row, ix: u32) -> Chunk {
    var chunk = Chunk(ix, vec2(0xffffffffu), 0u, 0u);
    if row.edited {
        let overlay = four_words(row.area + params.overlay_at + OVERLAY_WORDS * ix);
        chunk = Chunk(ix, overlay.xy, overlay.z, overlay.w);
    }
    return chunk;
}

fn each_allowed(allowed: vec2u, nth: u32) -> vec4<bool> {
    let word = select(allowed.x, allowed.y, nth >= 8u);
    return (vec4(word) & (vec4(1u, 2u, 4u, 8u) << vec4(4u * (nth % 8u)))) != vec4(0u);
}

fn patch_at(row: Row, chunk: Chunk, nth: u32) -> u32 {
    return row.area + params.patches_at + 4u * (chunk.first_patch + countOneBits(chunk.patched & ((1u << nth) - 1u)));
}

fn chunk_tokens(row: Row, chunk: Chunk, nth: u32) -> Tokens {
    let quad = quad_of_chunk(chunk.ix, nth);
    let loaded = Tokens(keys_of_bits(load_quad(row.source, quad)), ids_of_quad(quad));
    let usable = (loaded.ids < vec4(params.vocab)) & (loaded.keys <= vec4(select(LAST_ID, KEY_INF, row.raw)));
    var tokens = only(loaded, usable & each_allowed(chunk.allowed, nth));
    if has(chunk.patched, 1u << nth) {
        tokens.keys = four_words(patch_at(row, chunk, nth));
    }
    return tokens;
}

fn quad_tokens(row: Row, quad: u32) -> Tokens {
    return chunk_tokens(row, open_chunk(row, min(chunk_of_quad(quad), params.chunks - 1u)), nth_in_chunk(quad));
}

// Of a token that is known to be allowed.
fn key_in_chunk(row: Row, chunk: Chunk, id: u32) -> u32 {
    var key = key_of_bits(load_token(row.source, id));
    if has(chunk.patched, 1u << nth_in_chunk(id / 4u)) {
        key = scratch_word(patch_at(row, chunk, nth_in_chunk(id / 4u)) + id % 4u);
    }
    return key;
}

fn key_of(row: Row, id: u32) -> u32 {
    return quad_tokens(row, id / 4u).keys[id % 4u];
}
