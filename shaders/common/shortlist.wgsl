// The best k tokens of a row, in order, for k up to LANES.
//
// The k-th best of any set of tokens is a bound that the row's k-th best must reach. The
// invocations' best peaks give a first bound, only chunks whose peak reaches it are read, and a
// list that overflows gives a tighter bound for another try.
// import row

const CANDIDATES = 2u * LANES;

var<workgroup> sh_candidates: array<vec2u, CANDIDATES>;
var<workgroup> sh_offered: atomic<u32>;
// A byte for each candidate.
var<workgroup> sh_ranks: array<atomic<u32>, CANDIDATES / 4u>;
var<workgroup> sh_hot_chunks: array<u32, CANDIDATES>;
var<workgroup> sh_shortlist: array<vec2u, LANES>;

// What is offered, in turn.
const BEST_PEAKS = 0u;
const ALL_PEAKS = 1u;
const HOT_TOKENS = 2u;

fn offer(token: vec2u) {
    let at = atomicAdd(&sh_offered, 1u);
    if at < CANDIDATES {
        sh_candidates[at] = token;
    }
}

// Puts the first LANES candidates of rank order into sh_shortlist, by counting who precedes whom.
// An invocation holds four candidates against its share of the rest, which saves most loads.
fn rank_candidates(lane: u32, count: u32) {
    let fours = max((count + 3u) / 4u, 1u);
    let shares = LANES / fours;
    if lane < fours * shares {
        let at = ids_of_quad(lane % fours);
        let a = vec4(sh_candidates[at.x], sh_candidates[at.y]);
        let b = vec4(sh_candidates[at.z], sh_candidates[at.w]);
        var ranks = vec4(0u);
        for (var other = lane / fours; other < count; other += shares) {
            ranks += vec4u(!each_reaches(vec4(a.xz, b.xz), vec4(a.yw, b.yw), sh_candidates[other]));
        }
        atomicAdd(&sh_ranks[lane % fours], sum_of(ranks << vec4(0u, 8u, 16u, 24u)));
    }
    workgroupBarrier();
    for (var i = lane; i < count; i += LANES) {
        let rank = (atomicLoad(&sh_ranks[i / 4u]) >> (8u * (i % 4u))) & 255u;
        if rank < LANES {
            sh_shortlist[rank] = sh_candidates[i];
        }
    }
    workgroupBarrier();
}

// Fills sh_shortlist with up to k tokens that reach `last`, and returns how many.
// `best` is this invocation's `best_peak`.
fn shortlist(lane: u32, row: Row, best: vec2u, k: u32, last: vec2u) -> u32 {
    var bound = last;
    var source = BEST_PEAKS;
    var hot_quads = 0u;
    var offered = 0u;
    loop {
        if lane < CANDIDATES / 4u {
            atomicStore(&sh_ranks[lane], 0u);
        } else if lane == LANES - 1u {
            atomicStore(&sh_offered, 0u);
        }
        workgroupBarrier();
        if source == HOT_TOKENS {
            for (var i = lane; i < hot_quads; i += LANES) {
                let quad = quad_of_chunk(sh_hot_chunks[i / CHUNK_QUADS], i % CHUNK_QUADS);
                let keys = quad_keys(row, quad);
                for (var left = bits_of(each_reaches(keys, ids_of_quad(quad), bound)); left != 0u; left &= left - 1u) {
                    offer(vec2(keys[firstTrailingBit(left)], 4u * quad + firstTrailingBit(left)));
                }
            }
        } else {
            // An invocation whose best peak falls short has no other that reaches.
            let end = select(select(params.chunks, LANES, source == BEST_PEAKS), 0u, precedes(bound, best));
            for (var chunk = lane; chunk < end; chunk += LANES) {
                var peak = best;
                if source == ALL_PEAKS {
                    peak = peak_of(row.area, chunk);
                }
                if !precedes(bound, peak) {
                    offer(peak);
                }
            }
        }

        offered = workgroupUniformLoad(&sh_offered);
        let complete = offered <= CANDIDATES;
        if source == ALL_PEAKS && complete {
            hot_quads = offered * CHUNK_QUADS;
            for (var i = lane; i < offered; i += LANES) {
                sh_hot_chunks[i] = chunk_of_quad(sh_candidates[i].y / 4u);
            }
        } else if offered >= k || source == HOT_TOKENS {
            rank_candidates(lane, min(offered, CANDIDATES));
            bound = sh_shortlist[k - 1u];
        }
        if source == HOT_TOKENS && complete {
            break;
        }
        source += u32(complete);
    }
    return min(offered, k);
}
