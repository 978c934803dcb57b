// A key that a band's k-th best token is sure to reach, found without reading the row.
//
// The chunks are dealt out to groups. Each group's peak is a token of its own, so a key that k of those
// peaks reach is such a bound.
// import filters/survey
// import source/row

const MOST_GROUPS = 2u * FRONT_LANES;
// The bound need not be the best, so only some of the peaks are tried, each by a few lanes.
const TRIED = 32u;

var<workgroup> sh_group_peaks: array<atomic<u32>, MOST_GROUPS>;
// For each tried peak, how many groups reach it.
var<workgroup> sh_reaching: array<atomic<u32>, TRIED>;
var<workgroup> sh_bound: atomic<u32>;

// A barrier must follow.
fn clear_bound(lane: u32) {
    atomicStore(&sh_group_peaks[lane], KEY_NONE);
    if LANES < MOST_GROUPS {
        atomicStore(&sh_group_peaks[LANES + lane], KEY_NONE);
    }
    if lane < TRIED {
        atomicStore(&sh_reaching[lane], 0u);
    }
    if lane == 0u {
        atomicStore(&sh_bound, KEY_LOWEST);
    }
}

// Neighbouring chunks go to different groups, since the likely tokens crowd into the first few blocks.
// All of a lane's chunks fall into the same four.
fn deal_out_chunks(lane: u32, highest: vec4u, groups: u32) {
    if 4u * lane < params.chunks {
        for (var i = 0u; i < 4u; i++) { // unrolled
            atomicMax(&sh_group_peaks[(4u * lane + i) & (groups - 1u)], highest[i]);
        }
    }
}

// For a row with too few chunks for their peaks to bound much.
fn deal_out_quads(lane: u32, row: Row, band: Band, groups: u32) {
    for (var quad = lane; 4u * quad < params.vocab; quad += LANES) {
        atomicMax(&sh_group_peaks[quad & (groups - 1u)], max_of(within(quad_tokens(row, quad), band).keys));
    }
}

// How many reach the key, of sixteen groups from `first` on.
fn count_reaching(first: u32, key: u32) -> u32 {
    var count = 0u;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        count += u32(atomicLoad(&sh_group_peaks[first % MOST_GROUPS / 16u * 16u + nth]) >= key);
    }
    return count;
}

// `highest` are this lane's `highest_peaks`, of which none may come before the band.
fn bound_for(lane: u32, row: Row, highest: vec4u, band: Band, k: u32) -> u32 {
    // The k-th of little more than k peaks would be a poor bound, so a large k takes twice the groups.
    let groups = select(MOST_GROUPS / 2u, MOST_GROUPS, k > FRONT_LANES / 2u);
    if params.chunks < 2u * k {
        deal_out_quads(lane, row, band, groups);
    } else {
        deal_out_chunks(lane, highest, groups);
    }
    workgroupBarrier();

    let tried = atomicLoad(&sh_group_peaks[lane % TRIED * (groups / TRIED)]);
    var reaching = 0u;
    for (var first = lane / TRIED * 16u; first < groups; first += LANES / TRIED * 16u) {
        reaching += count_reaching(first, tried);
    }
    atomicAdd(&sh_reaching[lane % TRIED], reaching);
    workgroupBarrier();

    if lane < TRIED && atomicLoad(&sh_reaching[lane]) >= k {
        atomicMax(&sh_bound, tried);
    }
    workgroupBarrier();
    return atomicLoad(&sh_bound);
}
