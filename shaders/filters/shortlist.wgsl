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

// Puts the first LANES candidates of rank order into the list, by counting who precedes whom.
// A lane holds four candidates against its share of the rest, which saves most loads.
fn rank_candidates(lane: u32, count: u32) {
    let fours = max((count + 3u) / 4u, 1u);
    let shares = LANES / fours;
    let at = ids_of_quad(lane % fours);
    let a = vec4(sh_candidates[at.x], sh_candidates[at.y]);
    let b = vec4(sh_candidates[at.z], sh_candidates[at.w]);
    let held = Tokens(vec4(a.xz, b.xz), vec4(a.yw, b.yw));
    var places = vec4(0u);
    var first = select(count, lane / fours, lane < fours * shares);
    loop {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            let other = first + nth * shares;
            let candidate = sh_candidates[other % CANDIDATES];
            places += vec4u(!each_reaches(held, Rank(select(KEY_NONE, candidate.x, other < count), select(LAST_ID, candidate.y, other < count))));
        }
        continuing {
            first += 4u * shares;
            break if first >= count;
        }
    }
    atomicAdd(&sh_places[lane % fours], sum_of(places << vec4(0u, 8u, 16u, 24u)));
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

// Every other try goes backwards, so that a row which rises with the id cannot hold them up.
fn offer_tokens(lane: u32, row: Row, band: Band, backwards: bool) {
    let quads = CHUNK_QUADS * min(atomicLoad(&sh_hot), HOT_CHUNKS);
    for (var turn = lane; turn < quads; turn += LANES) {
        let i = select(turn, quads - 1u - turn, backwards);
        let tokens = chunk_tokens(row, open_chunk(row, sh_hot_chunks[i / CHUNK_QUADS]), i % CHUNK_QUADS);
        for (var left = bits_of(each_in(tokens, band)); left != 0u; left &= left - 1u) {
            let at = atomicAdd(&sh_offered, 1u);
            if at < CANDIDATES {
                sh_candidates[at] = vec2(tokens.keys[firstTrailingBit(left)], tokens.ids.x + firstTrailingBit(left));
            }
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
