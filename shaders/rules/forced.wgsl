// `forced_tokens`, and the end marker that a thinking budget forces.
// import rules/chunks
// import rules/thinking

// An entry of `job.forced` is a position, and where its tokens are in `words` and how many.
const FORCED_WORDS = 3u;

var<workgroup> sh_forced_at: atomic<u32>;
var<workgroup> sh_forced_count: atomic<u32>;
var<workgroup> sh_patches: atomic<u32>;

// One lane calls it, and a barrier must follow.
fn clear_forced() {
    atomicStore(&sh_forced_at, 0u);
    atomicStore(&sh_forced_count, 0u);
    atomicStore(&sh_patches, 0u);
    clear_thinking();
}

// Those of this position, if it has any.
fn forced_tokens(lane: u32, job: Job, history: History) -> List {
    for (var i = lane; i < job.forced.count; i += LANES) {
        let entry = job.forced.at + FORCED_WORDS * i;
        if words[entry] == output_position(job, history) {
            atomicStore(&sh_forced_at, words[entry + 1u]);
            atomicStore(&sh_forced_count, words[entry + 2u]);
        }
    }
    var closing: List;
    if job.thinking.end.count != 0u {
        closing = closing_token(lane, job, history);
    }
    let count = workgroupUniformLoad(&sh_forced_count);
    // The list steers barriers, and counts as uniform only if both its fields do.
    let at = workgroupUniformLoad(&sh_forced_at);
    return List(select(closing.at, at, count != 0u), select(closing.count, count, count != 0u));
}

// The forced tokens that lie in one chunk.
struct Members {
    tokens: vec2u,
    quads: u32,
    // In the list.
    first_place: u32,
}

fn members_of(forced: List, ix: u32) -> Members {
    var members = Members(vec2(0u), 0u, NOWHERE);
    for (var place = 0u; place < forced.count; place++) {
        let token = words[forced.at + place];
        if chunk_of_quad(token / 4u) == ix {
            members.tokens |= quad_bits(nth_in_chunk(token / 4u), 1u << (token % 4u));
            members.quads |= 1u << nth_in_chunk(token / 4u);
            members.first_place = min(members.first_place, place);
        }
    }
    return members;
}

// Bans every token, and patches the forced ones with a logit of zero or their own. A chunk's first member does that.
fn force(lane: u32, job: Job, forced: List) {
    for (var ix = lane; ix < params.chunks; ix += LANES) {
        ban_chunk(job, ix);
    }
    storageBarrier();
    let keeps_logits = has(job.flags, FLAG_FORCED_KEEP_LOGITS) && forced.count > 1u;
    for (var place = lane; place < forced.count; place += LANES) {
        let ix = chunk_of_quad(words[forced.at + place] / 4u);
        let members = members_of(forced, ix);
        if place == members.first_place {
            let chunk = Chunk(ix, vec2(0u), members.quads, atomicAdd(&sh_patches, countOneBits(members.quads)));
            for (var left = members.quads; left != 0u; left = without_lowest_bit(left)) {
                let nth = firstTrailingBit(left);
                let raw = quad_tokens(raw_row_of(job), quad_of_chunk(ix, nth)).keys;
                let keys = select(vec4(KEY_ZERO), raw, keeps_logits);
                store_patch(job, chunk, nth, select(vec4(KEY_NONE), keys, each_allowed(members.tokens, nth)));
            }
            sum_up_again(job, chunk);
        }
    }
}
