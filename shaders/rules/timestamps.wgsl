// Whisper's timestamps. The rules leave two stretches of ids: one of other tokens, and one of timestamps.
// import edits/past
// import filters/survey
// import rules/chunks

// From `first` up to `end`, which is not among them.
struct Ids {
    first: u32,
    end: u32,
}

struct Allowed {
    others: Ids,
    timestamps: Ids,
}

// One more than the position of the output's latest timestamp, or zero.
var<workgroup> sh_after_timestamp: atomic<u32>;
var<workgroup> sh_best_other: atomic<u32>;

// One lane calls it, and a barrier must follow.
fn clear_timestamps() {
    atomicStore(&sh_after_timestamp, 0u);
    atomicStore(&sh_best_other, KEY_NONE);
}

fn each_among(ids: vec4u, stretch: Ids) -> vec4<bool> {
    return (ids >= vec4(stretch.first)) & (ids < vec4(stretch.end));
}

// Every rule but the last, which needs the logits.
fn allowed_after_output(lane: u32, job: Job, history: History) -> Allowed {
    let rules = job.timestamps;
    let length = past_length(job, history);
    var after = 0u;
    for (var position = history.prompt_length + lane; position < length; position += LANES) {
        after = select(after, position + 1u, past_token(job, history, position) >= rules.begin);
    }
    atomicMax(&sh_after_timestamp, after);
    workgroupBarrier();
    after = atomicLoad(&sh_after_timestamp);

    // The id before the timestamps means that there are none, and is never allowed.
    var allowed = Allowed(Ids(0u, rules.begin - 1u), Ids(rules.begin, params.vocab));
    let output_length = output_position(job, history);
    if output_length == 0u {
        allowed = Allowed(Ids(), Ids(rules.begin, rules.initial_end));
    } else if after != 0u {
        let latest = min(past_token(job, history, after - 1u), params.vocab);
        let follows_text = output_length > 1u && past_token(job, history, length - 2u) < rules.begin;
        if after != length {
            allowed.timestamps.first = min(latest + 1u, params.vocab);
        } else if follows_text {
            // It ends a segment, and the next may start at the same time.
            allowed.others.first = rules.eot;
            allowed.timestamps.first = latest;
        } else {
            allowed.timestamps = Ids();
        }
    }
    return allowed;
}

// The keys of a quad's tokens that are in the stretch.
fn keys_among(job: Job, quad: u32, stretch: Ids) -> vec4u {
    let tokens = quad_tokens(first_row_of(job), quad);
    return only(tokens, each_among(tokens.ids, stretch)).keys;
}

// This lane's part: a quad of each block that the stretch ends in, and some peaks of the blocks between.
fn highest_among(lane: u32, job: Job, stretch: Ids) -> u32 {
    let blocks = vec2(stretch.first, stretch.end) / BLOCK_TOKENS;
    var highest = KEY_NONE;
    for (var side = 0u; side < 2u; side++) {
        highest = max(highest, max_of(keys_among(job, blocks[side] * BLOCK_QUADS + lane, stretch)));
    }
    for (var ix = (blocks.x + 1u) * WEAVE + lane; ix < blocks.y * WEAVE; ix += LANES) {
        highest = max(highest, scratch[job.area.peaks + ix]);
    }
    return highest;
}

// Whether the timestamps together weigh more than the best other token.
fn timestamps_win(lane: u32, job: Job, allowed: Allowed) -> bool {
    // What equal weights can come to differ by.
    const MARGIN = 1.0 + 4e-6;
    let own_best_other = highest_among(lane, job, allowed.others);
    atomicMax(&sh_best_other, own_best_other);
    let top = top_of(max(own_best_other, highest_among(lane, job, allowed.timestamps)));
    let f = falloff(top, NATURAL_SCALE);
    var mass = WIDE_ZERO;
    for (var quad = allowed.timestamps.first / 4u + lane; 4u * quad < allowed.timestamps.end; quad += LANES) {
        mass = wide_add(mass, wide_sum(pinned4(weights(f, keys_among(job, quad, allowed.timestamps)))));
    }
    add_to_mass(mass);
    workgroupBarrier();
    return top <= KEY_INF && float_of(surveyed_mass()) > MARGIN * pinned(weight_of(f, atomicLoad(&sh_best_other)));
}

fn each_is_allowed(ids: vec4u, allowed: Allowed) -> vec4<bool> {
    return each_among(ids, allowed.others) | each_among(ids, allowed.timestamps);
}

// For a chunk of a block that a stretch ends in.
fn trim_chunk(job: Job, ix: u32, allowed: Allowed) {
    let row = first_row_of(job);
    var chunk = open_chunk(row, ix);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let stays = each_is_allowed(ids_of_quad(quad_of_chunk(ix, nth)), allowed);
        chunk.allowed &= ~quad_bits(nth, bits_of(!stays));
        if has(chunk.patched, 1u << nth) {
            store_patch(job, chunk, nth, select(vec4(KEY_NONE), four_words(patch_at(row, chunk, nth)), stays));
        }
    }
    sum_up_again(job, chunk);
}

fn follow_timestamps(lane: u32, job: Job, history: History) {
    var allowed = allowed_after_output(lane, job, history);
    if timestamps_win(lane, job, allowed) {
        allowed.others = Ids();
    }
    storageBarrier();

    let edges = vec4(allowed.others.first, allowed.others.end, allowed.timestamps.first, allowed.timestamps.end);
    // An edge between two blocks, or at the row's end, parts none.
    let parts_block = (edges % BLOCK_TOKENS != vec4(0u)) & (edges < vec4(params.vocab));
    let parted = select(vec4(NOWHERE), edges / BLOCK_TOKENS, parts_block);
    for (var ix = lane; ix < params.chunks; ix += LANES) {
        let block = ix / WEAVE;
        let is_whole = all(parted != vec4(block));
        if is_whole && !each_is_allowed(vec4(block * BLOCK_TOKENS), allowed).x {
            ban_chunk(job, ix);
        } else if is_whole && !has(job.flags, FLAG_EDITED) {
            store_overlay(job, Chunk(ix, vec2(0xffffffffu), 0u, 0u));
        }
    }
    // Eight lanes for each edge, unless an earlier edge has the same block.
    let edge = lane / WEAVE;
    let block = parted[edge % 4u];
    if block != NOWHERE && firstTrailingBit(bits_of(parted == vec4(block))) == edge {
        trim_chunk(job, block * WEAVE + lane % WEAVE, allowed);
    }
}
