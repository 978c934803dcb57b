// The best k tokens of a row, in order, for k up to LANES.
//
// The k-th best of any set of tokens is a bound that the row's k-th best must reach. The
// invocations' best peaks give a first bound, only chunks whose peak reaches it are read, and a
// list that overflows gives a tighter bound for another try.
// import row

const CANDIDATES = 2u * LANES;

var<workgroup> sh_candidates: array<vec2u, CANDIDATES>;
var<workgroup> sh_offered: atomic<u32>;
var<workgroup> sh_hot_chunks: array<u32, CANDIDATES>;
var<workgroup> sh_shortlist: array<vec2u, LANES>;

fn offer(token: vec2u, bound: vec2u) {
    if !precedes(bound, token) {
        let at = atomicAdd(&sh_offered, 1u);
        if at < CANDIDATES {
            sh_candidates[at] = token;
        }
    }
}

fn start_offers(lane: u32) {
    if lane == 0u {
        atomicStore(&sh_offered, 0u);
    }
    workgroupBarrier();
}

// Puts the first LANES candidates of rank order into sh_shortlist, by counting who precedes whom.
fn rank_candidates(lane: u32, offered: u32) {
    let count = min(offered, CANDIDATES);
    for (var mine = lane; mine < count; mine += LANES) {
        let token = sh_candidates[mine];
        var rank = 0u;
        for (var i = 0u; i < count; i += 4u) {
            let a = vec4(sh_candidates[i], sh_candidates[i + 1u]);
            let b = vec4(sh_candidates[i + 2u], sh_candidates[i + 3u]);
            let listed = i + vec4(0u, 1u, 2u, 3u) < vec4(count);
            rank += sum_of(vec4u(listed & each_precedes(vec4(a.xz, b.xz), vec4(a.yw, b.yw), token)));
        }
        if rank < LANES {
            sh_shortlist[rank] = token;
        }
    }
    workgroupBarrier();
}

// Fills sh_shortlist with up to k tokens that reach `last`, and returns how many.
// `best` is this invocation's `best_peak`.
fn shortlist(lane: u32, row: Row, best: vec2u, k: u32, last: vec2u) -> u32 {
    var bound = last;
    var offered = 0u;
    var reading_peaks = false;
    loop {
        start_offers(lane);
        if reading_peaks {
            for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
                offer(peak_of(row.area, chunk), bound);
            }
        } else {
            offer(best, bound);
        }
        offered = workgroupUniformLoad(&sh_offered);
        if reading_peaks && offered <= CANDIDATES {
            break;
        }
        if offered >= k {
            rank_candidates(lane, offered);
            bound = sh_shortlist[k - 1u];
        }
        reading_peaks = true;
    }

    let hot_quads = offered * CHUNK_QUADS;
    for (var i = lane; i < offered; i += LANES) {
        sh_hot_chunks[i] = chunk_of_quad(sh_candidates[i].y / 4u);
    }
    loop {
        start_offers(lane);
        for (var i = lane; i < hot_quads; i += LANES) {
            let quad = quad_of_chunk(sh_hot_chunks[i / CHUNK_QUADS], i % CHUNK_QUADS);
            let keys = quad_keys(row, quad);
            let ids = ids_of_quad(quad);
            offer(vec2(keys.x, ids.x), bound);
            offer(vec2(keys.y, ids.y), bound);
            offer(vec2(keys.z, ids.z), bound);
            offer(vec2(keys.w, ids.w), bound);
        }
        offered = workgroupUniformLoad(&sh_offered);
        rank_candidates(lane, offered);
        if offered <= CANDIDATES {
            break;
        }
        bound = sh_shortlist[k - 1u];
    }
    return min(offered, k);
}
