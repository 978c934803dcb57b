// The best k tokens of a band, in order, for k up to LANES.
//
// The k-th best of any set of tokens is a bound that the row's k-th best must reach. The lanes'
// champions give a first bound, only chunks whose peak may reach it are read, and a list that
// overflows gives a tighter bound for another try.
// import filters/survey
// import source/row

const CANDIDATES = 2u * LANES;
const RANKED_CHAMPIONS = 32u;
// More than this many hot chunks are sure to overflow the candidates too.
const HOT_CHUNKS = 4u * LANES;

var<workgroup> sh_candidates: array<Rank, CANDIDATES>;
var<workgroup> sh_offered: atomic<u32>;
// The best candidate that bounds the k-th: its place times CANDIDATES, plus its index.
var<workgroup> sh_bounding: atomic<u32>;
var<workgroup> sh_hot_chunks: array<u32, HOT_CHUNKS>;
var<workgroup> sh_hot: atomic<u32>;
var<workgroup> sh_shortlist_keys: array<atomic<u32>, LANES>;
var<workgroup> sh_shortlist_ids: array<atomic<u32>, LANES>;

// LANES weights add up within one word.
const SHORTLIST_ONE = 0x1p24f;

fn shortlist_units(amount: f32) -> u32 {
    return u32(pinned(amount) * SHORTLIST_ONE + 0.5);
}

fn shortlisted_at(place: u32) -> Rank {
    return Rank(atomicLoad(&sh_shortlist_keys[place]), atomicLoad(&sh_shortlist_ids[place]));
}

// The best of a lane's even turns and of its odd ones. Each stands for a token of its own, which
// ranks no later.
alias Champions = array<Rank, 2>;

// Their ids keep even these apart, so that every champion has a place of its own in rank order.
fn no_champions(lane: u32) -> Champions {
    return Champions(Rank(KEY_NONE, LAST_ID - lane), Rank(KEY_NONE, LAST_ID - LANES - lane));
}

// Among the peaks up to `highest_key`. Neighbouring chunks go to different lanes, since the likely
// tokens crowd into the first few blocks.
fn champions_of_peaks(lane: u32, peaks: u32, highest_key: u32) -> Champions {
    var keys = vec2(KEY_NONE);
    var chunks = vec2(0u);
    for (var first = lane; first < params.chunks; first += 3u * LOAD_CHUNKS) {
        // A lane waits only once for loads that it issues together.
        var turn: array<vec4u, 3>;
        for (var nth = 0u; nth < 3u; nth++) { // unrolled
            if first + nth * LOAD_CHUNKS < params.chunks {
                let wanted = first + nth * LOAD_CHUNKS + LANES * vec4(0u, 1u, 2u, 3u);
                let at = peaks + min(wanted, vec4(params.chunks - 1u));
                turn[nth] = vec4(scratch_word(at.x), scratch_word(at.y), scratch_word(at.z), scratch_word(at.w));
            }
        }
        for (var nth = 0u; nth < 3u; nth++) { // unrolled
            let at = first + nth * LOAD_CHUNKS + LANES * vec4(0u, 1u, 2u, 3u);
            let four = select(vec4(KEY_NONE), turn[nth], (at < vec4(params.chunks)) & (turn[nth] <= vec4(highest_key)));
            chunks = select(chunks, at.xy, four.xy > keys);
            keys = max(keys, four.xy);
            chunks = select(chunks, at.zw, four.zw > keys);
            keys = max(keys, four.zw);
        }
    }
    var champions = no_champions(lane);
    for (var nth = 0u; nth < 2u; nth++) { // unrolled
        champions[nth] = rank_if(keys[nth] == KEY_NONE, champions[nth], worst_rank_of(keys[nth], chunks[nth]));
    }
    return champions;
}

// Among the quads of the row itself, for one with too few chunks for their peaks to bound much.
fn champions_of_quads(lane: u32, row: Row, band: Band) -> Champions {
    var champions = no_champions(lane);
    for (var quad = lane; 4u * quad < params.vocab; quad += LANES) {
        let best = Rank(max_of(within(quad_tokens(row, quad), band).keys), 4u * quad + 3u);
        // They change places at every turn.
        champions = Champions(champions[1], rank_if(best.key > champions[0].key, best, champions[0]));
    }
    return champions;
}

// How many of `count` candidates precede this one.
fn place_among(count: u32, mine: Rank) -> u32 {
    var place = 0u;
    for (var first = params.zero; first < count; first += 8u) {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            let other = sh_candidates[first + nth];
            // An equal key is enough for a lower id. No key of a token is as low as KEY_NONE.
            place += u32(select(KEY_NONE, other.key, first + nth < count) >= mine.key + u32(other.id >= mine.id));
        }
    }
    return place;
}

// Ranks one candidate in `stride`, and puts it into the shortlist if it is among the first LANES.
// Of those that at least k reach, it notes the best.
fn rank_candidates(lane: u32, count: u32, stride: u32, k: u32) {
    if stride * lane < count {
        for (var own = stride * lane; own < count; own += stride * LANES) {
            let mine = sh_candidates[own];
            let place = place_among(count, mine);
            if place < LANES {
                atomicStore(&sh_shortlist_keys[place], mine.key);
                atomicStore(&sh_shortlist_ids[place], mine.id);
            }
            atomicMin(&sh_bounding, select(NOWHERE, place * CANDIDATES + own, place + 1u >= k));
        }
    }
}

// A chunk is hot if its peak may reach the bound.
fn find_hot_chunks(lane: u32, peaks: u32, bound: Rank) {
    for (var first = 4u * lane; first < params.chunks; first += 8u * LOAD_CHUNKS) {
        // Four bits for each of up to eight loads.
        var hot = 0u;
        for (var nth = 0u; nth < 8u && first + nth * LOAD_CHUNKS < params.chunks; nth++) {
            let chunk = first + nth * LOAD_CHUNKS;
            let four = Tokens(four_words(peaks + chunk), vec4(best_rank_of(KEY_NONE, chunk).id));
            hot |= bits_of(each_reaches(four, bound)) << (4u * nth);
        }
        if hot != 0u {
            for (; hot != 0u; hot = without_lowest_bit(hot)) {
                let bit = firstTrailingBit(hot);
                let at = atomicAdd(&sh_hot, 1u);
                if at < HOT_CHUNKS {
                    sh_hot_chunks[at] = first + bit / 4u * LOAD_CHUNKS + bit % 4u;
                }
            }
        }
    }
}

// Makes candidates of the hot chunks' tokens in the band. A lane takes four quads of a chunk.
// Every other try goes backwards, so that a row which rises with the id cannot hold them up.
fn offer_tokens(lane: u32, row: Row, band: Band, backwards: bool) {
    let quarters = 4u * min(atomicLoad(&sh_hot), HOT_CHUNKS);
    if lane < quarters {
        for (var turn = lane; turn < quarters; turn += LANES) {
            let quarter = select(turn, quarters - 1u - turn, backwards);
            let chunk = open_chunk(row, sh_hot_chunks[quarter / 4u]);
            let first = quarter % 4u * 4u;
            var raw: array<vec4u, 4>;
            for (var nth = 0u; nth < 4u; nth++) { // unrolled
                // Guidance leaves no registers for all four at once, so each waits for the one before.
                let after = select(0u, raw[max(nth, 1u) - 1u].x & params.zero, GUIDES);
                raw[nth] = load_raw_quad(row.source, quad_of_chunk(chunk.ix, first + nth) + after);
            }
            // A bit for each of the sixteen tokens.
            var left = 0u;
            for (var nth = 0u; nth < 4u; nth++) { // unrolled
                left |= bits_of(each_in(tokens_of_raw(row, chunk, first + nth, raw[nth]), band)) << (4u * nth);
            }
            if left != 0u {
                for (; left != 0u; left = without_lowest_bit(left)) {
                    let at = atomicAdd(&sh_offered, 1u);
                    if at >= CANDIDATES {
                        break;
                    }
                    let bit = firstTrailingBit(left);
                    let id = 4u * quad_of_chunk(chunk.ix, first + bit / 4u) + bit % 4u;
                    sh_candidates[at] = Rank(key_in_chunk(row, chunk, id), id);
                }
            }
        }
    }
}

// Lists up to k tokens of the band, and returns how many.
fn shortlist(lane: u32, row: Row, peaks: u32, peak_champions: Champions, k: u32, band: Band) -> u32 {
    var champions = peak_champions;
    if params.chunks < 2u * k {
        champions = champions_of_quads(lane, row, band);
    }
    // The k-th of little more than k champions would be a poor bound, so a large k takes two a lane.
    let takes_both = k > LANES / 2u;
    sh_candidates[lane] = rank_if(takes_both, champions[0], earlier(champions[0], champions[1]));
    sh_candidates[LANES + lane] = champions[1];
    var offered = select(LANES, CANDIDATES, takes_both);
    var bound = band.last;
    var tries = 0u;
    if lane == 0u {
        atomicStore(&sh_bounding, NOWHERE);
    }
    workgroupBarrier();
    loop {
        // The first bound need not be the best, so a few champions stand for all.
        rank_candidates(lane, min(offered, CANDIDATES), select(1u, offered / RANKED_CHAMPIONS, tries == 0u), k);
        if lane == 0u {
            atomicStore(&sh_hot, 0u);
            atomicStore(&sh_offered, 0u);
        }
        workgroupBarrier();
        if tries != 0u && offered <= CANDIDATES {
            break;
        }
        let bounding = atomicLoad(&sh_bounding);
        bound = rank_if(bounding == NOWHERE, bound, earlier(bound, sh_candidates[bounding % CANDIDATES]));
        find_hot_chunks(lane, peaks, bound);
        workgroupBarrier();
        if lane == 0u {
            atomicStore(&sh_bounding, NOWHERE);
        }
        offer_tokens(lane, row, Band(band.first, bound), tries % 2u == 1u);
        offered = workgroupUniformLoad(&sh_offered);
        tries++;
    }
    return min(offered, k);
}
