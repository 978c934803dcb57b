// The tokens from which a bracket is estimated: sixteen neighbours in every 256, which are one
// cache line. Token ids alone say which, and there are as many probed quads as chunks.
// import source/row

const PROBED_ONE_IN = 16u;

fn probed_quad(ix: u32) -> u32 {
    let stretch = ix / 4u;
    // Any hash will do that keeps a row with a period from showing the same phase every time.
    var hash = stretch * 0x9e3779b1u;
    hash = (hash ^ (hash >> 15u)) * 0x85ebca6bu;
    return 4u * (PROBED_ONE_IN * stretch + (hash >> 28u)) + ix % 4u;
}

// A lane waits once for all the loads that it issues together, so it takes this many quads at once.
const MOST_PROBE_LOADS = 7u;
// Guidance loads two quads for each.
const PROBE_LOADS = select(MOST_PROBE_LOADS, 3u, GUIDES);

// A lane's way through them.
struct Probe {
    ix: u32,
    // That quad, and this lane's next ones as far as they are loaded.
    queue: array<vec4u, MOST_PROBE_LOADS>,
}

fn probe_from(lane: u32) -> Probe {
    return Probe(lane, array<vec4u, MOST_PROBE_LOADS>());
}

fn next_probed(probe: ptr<function, Probe>, row: Row) -> Tokens {
    let ix = (*probe).ix;
    (*probe).ix += LANES;
    if ix / LANES % PROBE_LOADS == 0u {
        for (var nth = 0u; nth < 7u; nth++) { // unrolled
            if nth < PROBE_LOADS && ix + nth * LANES < params.chunks {
                (*probe).queue[nth] = load_raw_quad(row.source, probed_quad(ix + nth * LANES));
            }
        }
    }
    let raw = (*probe).queue[0];
    for (var nth = 0u; nth < 6u; nth++) { // unrolled
        (*probe).queue[nth] = (*probe).queue[nth + 1u];
    }
    let quad = probed_quad(ix);
    return tokens_of_raw(row, open_chunk(row, chunk_of_quad(quad)), nth_in_chunk(quad), raw);
}
