// The best k tokens of a band, in order, for k up to FRONT_LANES.
//
// Only the chunks whose peak may reach a bound are read, and their tokens that reach it are ranked.
// If those are too many for the list, the k-th of the ones that fit is a tighter bound for another try.
// import filters/bound

const CANDIDATES = 2u * FRONT_LANES;
// More than this many hot chunks are sure to overflow the candidates too.
const HOT_CHUNKS = 2u * CANDIDATES;

// In eights, which a loop takes with one check of its index.
var<workgroup> sh_candidates: array<array<Rank, 8>, CANDIDATES / 8u>;
var<workgroup> sh_offered: atomic<u32>;
var<workgroup> sh_hot_chunks: array<u32, HOT_CHUNKS>;
var<workgroup> sh_hot: atomic<u32>;
var<workgroup> sh_shortlist_keys: array<atomic<u32>, FRONT_LANES>;
var<workgroup> sh_shortlist_ids: array<atomic<u32>, FRONT_LANES>;

// A shortlist's weights add up within one word.
const SHORTLIST_ONE = 0x1p24f;

fn shortlist_units(amount: f32) -> u32 {
    return u32(pinned(amount) * SHORTLIST_ONE + 0.5);
}

// Places past the list's room wrap round.
fn shortlisted_at(place: u32) -> Rank {
    let at = place % FRONT_LANES;
    return Rank(atomicLoad(&sh_shortlist_keys[at]), atomicLoad(&sh_shortlist_ids[at]));
}

fn clear_counts(lane: u32) {
    if lane == 0u {
        atomicStore(&sh_hot, 0u);
        atomicStore(&sh_offered, 0u);
    }
}

// A barrier must follow.
fn clear_shortlist(lane: u32) {
    clear_bound(lane);
    clear_counts(lane);
}

fn store_candidate(at: u32, candidate: Rank) {
    sh_candidates[at / 8u][at % 8u] = candidate;
}

// A chunk is hot if its peak may reach the bound.
fn find_hot_chunks(lane: u32, peaks: Region, bound: Rank) {
    for (var first = 4u * lane; first < params.chunks; first += 8u * LOAD_CHUNKS) {
        // Four bits for each of up to eight loads.
        var hot = 0u;
        let end = min(first + 8u * LOAD_CHUNKS, params.chunks);
        for (var chunk = first; chunk < end; chunk += LOAD_CHUNKS) {
            let four = Tokens(four_of(peaks, chunk), vec4(best_rank_of(KEY_NONE, chunk).id));
            hot |= bits_of(each_reaches(four, bound)) << (4u * ((chunk - first) / LOAD_CHUNKS));
        }
        if hot != 0u {
            for (var at = atomicAdd(&sh_hot, countOneBits(hot)); hot != 0u && at < HOT_CHUNKS; at++) {
                let bit = firstTrailingBit(hot);
                sh_hot_chunks[at] = first + bit / 4u * LOAD_CHUNKS + bit % 4u;
                hot = without_lowest_bit(hot);
            }
        }
    }
}

// A bit for each token of four quads, from the chunk's `first` on, that may reach the bound.
fn tokens_near_bound(row: Row, chunk: Chunk, first: u32, bound: Rank) -> u32 {
    let quad = quad_of_chunk(chunk.ix, first);
    var raw: array<vec4u, 4>;
    if !GUIDES {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            raw[nth] = load_raw_quad(row.source, quad + nth * WEAVE);
        }
    }
    // Past the bound's id, an equal key is not enough.
    let least = bound.key + u32(4u * quad > bound.id);
    var near = 0u;
    for (var nth = 0u; nth < 4u; nth++) { // unrolled
        // Guidance leaves no registers for all four at once, so each waits for the one before.
        if GUIDES {
            raw[nth] = load_raw_quad(row.source, quad + nth * WEAVE + not_before(near));
        }
        near |= bits_of(edited_keys(row, chunk, first + nth, raw[nth]) >= vec4(least)) << (4u * nth);
    }
    return near;
}

// Makes candidates of the hot chunks' tokens in the band. A lane takes a quarter of a chunk.
// Every other try goes backwards, so that a row which rises with the id cannot hold them up.
fn offer_tokens(lane: u32, row: Row, band: Band, backwards: bool) {
    let quarters = 4u * min(atomicLoad(&sh_hot), HOT_CHUNKS);
    if lane < quarters {
        for (var turn = lane; turn < quarters; turn += LANES) {
            let quarter = select(turn, quarters - 1u - turn, backwards);
            let chunk = open_chunk(row, sh_hot_chunks[quarter / 4u]);
            let first = quarter % 4u * 4u;
            let near = tokens_near_bound(row, chunk, first, band.last);
            if near != 0u {
                offer_each(row, chunk, 4u * quad_of_chunk(chunk.ix, first), near, band);
            }
        }
    }
}

// `near` has four bits for each of the chunk's quads, from the one that starts at `first_id`.
fn offer_each(row: Row, chunk: Chunk, first_id: u32, near: u32, band: Band) {
    for (var left = near; left != 0u; left = without_lowest_bit(left)) {
        let bit = firstTrailingBit(left);
        let id = first_id + bit / 4u * 4u * WEAVE + bit % 4u;
        let token = Rank(key_in_chunk(row, chunk, id), id);
        if (id < params.vocab) & contains(band, Band(token, token)) {
            let at = atomicAdd(&sh_offered, 1u);
            if at >= CANDIDATES {
                break;
            }
            store_candidate(at, token);
        }
    }
}

// How many of `count` candidates precede this one. Those after them are KEY_NONE, and precede none.
fn place_among(count: u32, mine: Rank) -> u32 {
    var place = 0u;
    for (var eight = unfixed(0u); 8u * eight < count; eight++) {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            let other = sh_candidates[eight][nth];
            // An equal key is enough for a lower id.
            place += u32(other.key >= mine.key + u32(other.id >= mine.id));
        }
    }
    return place;
}

// Puts a candidate at its place in the shortlist, if that has room.
fn rank_candidate(at: u32, count: u32) {
    if at < count {
        let mine = sh_candidates[at / 8u][at % 8u];
        let place = place_among(count, mine);
        if place < FRONT_LANES {
            atomicStore(&sh_shortlist_keys[place], mine.key);
            atomicStore(&sh_shortlist_ids[place], mine.id);
        }
    }
}

// Lists up to k tokens of the band, and returns how many. `highest` is as for `bound_for`.
fn shortlist(lane: u32, row: Row, peaks: Region, highest: vec4u, k: u32, band: Band) -> u32 {
    var bound = earlier(band.last, all_at(bound_for(lane, row, highest, band, k)));
    var offered = 0u;
    for (var backwards = false; ; backwards = !backwards) {
        store_candidate(lane, Rank());
        if LANES < CANDIDATES {
            store_candidate(LANES + lane, Rank());
        }
        find_hot_chunks(lane, peaks, bound);
        workgroupBarrier();
        offer_tokens(lane, row, Band(band.first, bound), backwards);
        offered = workgroupUniformLoad(&sh_offered);
        rank_candidate(lane, min(offered, CANDIDATES));
        if LANES < CANDIDATES {
            rank_candidate(LANES + lane, min(offered, CANDIDATES));
        }
        clear_counts(lane);
        workgroupBarrier();
        if offered <= CANDIDATES {
            break;
        }
        bound = shortlisted_at(k - 1u);
    }
    return min(offered, k);
}
