// The best k tokens of a band, in order, for k up to LANES.
//
// The k-th best of any set of tokens is a bound that the row's k-th best must reach. The lanes'
// best peaks give a first bound, only chunks whose peak may reach it are read, and a list that
// overflows gives a tighter bound for another try.
// import source/row

const CANDIDATES = 2u * LANES;
// More than this many hot chunks are sure to overflow the candidates too.
const HOT_CHUNKS = 4u * LANES;

var<workgroup> sh_candidates: array<vec2u, CANDIDATES>;
var<workgroup> sh_offered: atomic<u32>;
// For each candidate, a byte that counts those before it.
var<workgroup> sh_places: array<atomic<u32>, CANDIDATES / 4u>;
var<workgroup> sh_hot_chunks: array<u32, HOT_CHUNKS>;
var<workgroup> sh_hot: atomic<u32>;
var<workgroup> sh_list_keys: array<atomic<u32>, LANES>;
var<workgroup> sh_list_ids: array<atomic<u32>, LANES>;

fn listed_at(place: u32) -> Rank {
    return Rank(atomicLoad(&sh_list_keys[place]), atomicLoad(&sh_list_ids[place]));
}

fn four_candidates(four: u32) -> Tokens {
    let at = ids_of_quad(four);
    let a = vec4(sh_candidates[at.x], sh_candidates[at.y]);
    let b = vec4(sh_candidates[at.z], sh_candidates[at.w]);
    return Tokens(vec4(a.xz, b.xz), vec4(a.yw, b.yw));
}

// Puts the first LANES candidates of rank order into the list, by counting who precedes whom.
// A lane holds eight candidates against its share of the rest, which saves most loads.
fn rank_candidates(lane: u32, count: u32) {
    let groups = max((count + 7u) / 8u, 1u);
    let shares = LANES / groups;
    let first = 2u * (lane % groups);
    let held = array(four_candidates(first), four_candidates(first + 1u));
    var places = array(vec4(0u), vec4(0u));
    var other = select(count, lane / groups, lane < groups * shares);
    loop {
        let candidate = select(vec2(KEY_NONE, LAST_ID), sh_candidates[other % CANDIDATES], other < count);
        for (var half = 0u; half < 2u; half++) { // unrolled
            places[half] += vec4u(!each_reaches(held[half], Rank(candidate.x, candidate.y)));
        }
        continuing {
            other += shares;
            break if other >= count;
        }
    }
    for (var half = 0u; half < 2u; half++) { // unrolled
        atomicAdd(&sh_places[first + half], sum_of(places[half] << vec4(0u, 8u, 16u, 24u)));
    }
    workgroupBarrier();
    for (var i = lane; i < count; i += LANES) {
        let place = (atomicLoad(&sh_places[i / 4u]) >> (8u * (i % 4u))) & 255u;
        if place < LANES {
            atomicStore(&sh_list_keys[place], sh_candidates[i].x);
            atomicStore(&sh_list_ids[place], sh_candidates[i].y);
        }
    }
}

fn find_hot_chunks(lane: u32, peaks: u32, bound: Rank) {
    for (var start = 4u * lane; start < params.chunks; start += 32u * LANES) {
        var hot = 0u;
        var nth = 0u;
        loop {
            let first = start + nth * LANES;
            let four = Tokens(four_words(peaks + first), vec4(best_rank_of(0u, first).id));
            hot |= bits_of(each_reaches(four, bound)) << nth;
            continuing {
                nth += 4u;
                break if nth == 32u || start + nth * LANES >= params.chunks;
            }
        }
        for (; hot != 0u; hot &= hot - 1u) {
            let at = atomicAdd(&sh_hot, 1u);
            if at < HOT_CHUNKS {
                sh_hot_chunks[at] = start + (firstTrailingBit(hot) & 28u) * LANES + firstTrailingBit(hot) % 4u;
            }
        }
    }
}

// A lane takes half a chunk. Every other try goes backwards, so that a row which rises with the id
// cannot hold them up.
fn offer_tokens(lane: u32, row: Row, band: Band, backwards: bool) {
    let halves = 2u * min(atomicLoad(&sh_hot), HOT_CHUNKS);
    for (var turn = lane; turn < halves; turn += LANES) {
        let i = select(turn, halves - 1u - turn, backwards);
        let chunk = open_chunk(row, sh_hot_chunks[i / 2u]);
        let first = i % 2u * 8u;
        var left = 0u;
        for (var nth = 0u; nth < 8u; nth++) {
            left |= bits_of(each_in(chunk_tokens(row, chunk, first + nth), band)) << (4u * nth);
        }
        for (var at = atomicAdd(&sh_offered, countOneBits(left)); left != 0u && at < CANDIDATES; at++) {
            let id = 4u * quad_of_chunk(chunk.ix, first + firstTrailingBit(left) / 4u) + firstTrailingBit(left) % 4u;
            sh_candidates[at] = vec2(key_in_chunk(row, chunk, id), id);
            left &= left - 1u;
        }
    }
}

// Lists up to k tokens of the band, and returns how many. `best` is from `best_peaks`.
fn shortlist(lane: u32, row: Row, peaks: u32, best: array<Rank, 2>, k: u32, band: Band) -> u32 {
    // Peaks of one block tie on key and id, so the lane goes into the id, which stays in the block.
    let first = rank_if(k > LANES / 2u, best[0], earlier(best[0], best[1]));
    sh_candidates[lane] = vec2(first.key, first.id - lane);
    sh_candidates[LANES + lane] = vec2(best[1].key, best[1].id - LANES - lane);
    var offered = select(LANES, CANDIDATES, k > LANES / 2u);
    var bound = band.last;
    var tries = 0u;
    loop {
        if lane < CANDIDATES / 4u {
            atomicStore(&sh_places[lane], 0u);
        }
        workgroupBarrier();
        rank_candidates(lane, min(offered, CANDIDATES));
        if lane == 0u {
            atomicStore(&sh_hot, 0u);
            atomicStore(&sh_offered, 0u);
        }
        workgroupBarrier();
        if tries != 0u && offered <= CANDIDATES {
            break;
        }
        var kth = listed_at(k - 1u);
        kth.id |= select(0u, BLOCK_TOKENS - 1u, tries == 0u);
        bound = earlier(bound, kth);
        find_hot_chunks(lane, peaks, bound);
        workgroupBarrier();
        offer_tokens(lane, row, Band(band.first, bound), tries % 2u == 1u);
        offered = workgroupUniformLoad(&sh_offered);
        tries++;
    }
    return min(offered, k);
}
