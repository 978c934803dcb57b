// A row as the filters see it: the logits under the overlay that `edit` built. The kernels after
// `edit` read tokens through here, so that none of them knows about masks or penalties.
//
// Whoever imports this also imports `shared/scratch_quads` or `shared/scratch_words`.
// import loader
// import shared/ranks

struct Row {
    source: Source,
    // Those that lie wholly in the row.
    quads: u32,
    overlay: u32,
    patches: u32,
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

// As `scan` finds it, before `overrule`.
fn first_row_of(job: Job) -> Row {
    let edited = EDITS && has(job.flags, FLAG_EDITED);
    return Row(source_of(job), params.vocab / 4u, job.area.overlay, job.area.patches, edited, false);
}

fn row_of(job: Job) -> Row {
    var row = first_row_of(job);
    if EDITS && has(job.flags, FLAG_OVERRULED) {
        row.edited |= scratch_word(job.area.is_overruled) != 0u;
    }
    return row;
}

fn raw_row_of(job: Job) -> Row {
    var source = source_of(job);
    source.is_guided = false;
    return Row(source, params.vocab / 4u, 0u, 0u, false, true);
}

fn open_chunk(row: Row, ix: u32) -> Chunk {
    var chunk = Chunk(ix, vec2(0xffffffffu), 0u, 0u);
    if EDITS && row.edited {
        let overlay = four_words(row.overlay + OVERLAY_WORDS * ix);
        chunk = Chunk(ix, overlay.xy, overlay.z, overlay.w);
    }
    return chunk;
}

fn each_allowed(allowed: vec2u, nth: u32) -> vec4<bool> {
    let word = select(allowed.x, allowed.y, nth >= 8u);
    return (vec4(word) & (vec4(1u, 2u, 4u, 8u) << vec4(4u * (nth % 8u)))) != vec4(0u);
}

fn patch_at(row: Row, chunk: Chunk, nth: u32) -> u32 {
    let earlier_patches = countOneBits(chunk.patched & ((1u << nth) - 1u));
    return row.patches + 4u * (chunk.first_patch + earlier_patches);
}

// A quad's keys under the edits. Past the row's end they are any, and a raw row's NaNs are still there.
fn edited_keys(row: Row, chunk: Chunk, nth: u32, raw: vec4u) -> vec4u {
    var keys = keys_of_raw(row.source, raw);
    if EDITS {
        keys = select(vec4(KEY_NONE), keys, each_allowed(chunk.allowed, nth));
    }
    if EDITS && has(chunk.patched, 1u << nth) {
        keys = four_words(patch_at(row, chunk, nth));
    }
    return keys;
}

// For a caller that issues several loads before it looks at any.
fn tokens_of_raw(row: Row, chunk: Chunk, nth: u32, raw: vec4u) -> Tokens {
    let loaded = Tokens(edited_keys(row, chunk, nth, raw), ids_of_quad(quad_of_chunk(chunk.ix, nth)));
    let highest_key = select(HIGHEST_NAN_KEY, KEY_INF, row.raw);
    return only(loaded, (loaded.ids < vec4(params.vocab)) & (loaded.keys <= vec4(highest_key)));
}

fn chunk_tokens(row: Row, chunk: Chunk, nth: u32) -> Tokens {
    return tokens_of_raw(row, chunk, nth, load_raw_quad(row.source, quad_of_chunk(chunk.ix, nth)));
}

// A quad past the row's last block has no tokens.
fn quad_tokens(row: Row, quad: u32) -> Tokens {
    let raw = load_raw_quad(row.source, quad);
    let ix = chunk_of_quad(quad);
    let tokens = tokens_of_raw(row, open_chunk(row, min(ix, params.chunks - 1u)), nth_in_chunk(quad), raw);
    return only(tokens, vec4(ix < params.chunks));
}

// Of a token that is known to be allowed.
fn key_in_chunk(row: Row, chunk: Chunk, id: u32) -> u32 {
    var key = keys_of_raw(row.source, vec4(load_raw_token(row.source, id))).x;
    if EDITS && has(chunk.patched, 1u << nth_in_chunk(id / 4u)) {
        key = scratch_word(patch_at(row, chunk, nth_in_chunk(id / 4u)) + id % 4u);
    }
    return key;
}

fn key_of(row: Row, id: u32) -> u32 {
    return quad_tokens(row, id / 4u).keys[id % 4u];
}
