// The two edges of the histogram between which the cutoff must lie, unless the probe is far out.
//
// What is estimated is the *tail* beyond each edge. The tail is many light tokens, which a probe sees
// well, and the row's exact total says how much of it must go. Where clearly more than that lies beyond
// an edge, all before the edge is kept. Where clearly less does, nothing beyond it is.
// import bracket/histogram
// import shared/prefix

// Each is the index of the bin that starts there.
var<workgroup> sh_sure_edge: atomic<u32>;
var<workgroup> sh_maybe_edge: atomic<u32>;

struct Edges {
    sure: u32,
    maybe: u32,
}

// They say nothing.
const OUTER_EDGES = Edges(0u, BINS);

// How far a tail may be out if it should come to `goal` units, and no token in it adds more than `token`.
fn margin(binning: Binning, token: vec4f, goal: f32, head_variance: vec4f) -> vec4f {
    // In standard deviations. The likeliest tokens are often neighbours, which a count feels.
    let sigmas = select(5.0, 3.5, binning.by_mass);
    // What all tokens add alike cannot be misjudged.
    let above_mean = pinned4(max(token - pinned(goal / f32(params.vocab)), 0.125 * token));
    let variance = pinned4(above_mean * pinned(f32(PROBED_ONE_IN - 1u) * goal)) + head_variance;
    let wanted = sigmas * pinned4(pinned4(sqrt(variance)) + f32(PROBED_ONE_IN) * token);
    // A wider bracket would be sure to overflow the list.
    return min(wanted, f32(params.list_capacity * 2u / 5u) * token);
}

// Typical-p's tail also takes in the heavy tokens whose deviation is past these. The shortlist has those
// up to the distance `exact_to`, and any others come from the probe.
fn head_variance(binning: Binning, deviations: vec4f, exact_to: f32) -> vec4f {
    let heaviest = units_at(binning, vec4(exact_to)).x;
    let variance = pinned(f32(PROBED_ONE_IN * EXACT_HEAD) * heaviest * heaviest);
    return select(vec4(0.0), vec4(variance), pinned4(binning.centre - deviations) > vec4(exact_to));
}

// What the tails beyond four edges say, if `dropped` units must go.
fn judge_edges(binning: Binning, edges: vec4u, tails: vec4u, dropped: f32, goal: f32, exact_to: f32) -> Edges {
    let deviations = starts_of(binning, edges);
    var from_head = vec4(0.0);
    if LISTS && binning.centre != 0.0 {
        from_head = head_variance(binning, deviations, exact_to);
    }
    let slack = margin(binning, units_at(binning, binning.centre + deviations), goal, from_head);
    let excess = pinned4(vec4f(vec4i(tails)) - dropped);
    let sure = max_of(select(vec4(OUTER_EDGES.sure), edges, excess >= slack));
    let maybe = min_of(select(vec4(OUTER_EDGES.maybe), edges, excess <= -slack));
    return Edges(sure, maybe);
}

// Each front lane takes four bins, from the far end on, so that a running sum is a tail.
fn find_edges(lane: u32, action: Action, binning: Binning, exact_to: f32) -> Edges {
    // More is as good as infinite, and five of it fit a signed word.
    const FULL = 1u << 27u;
    let bins = BINS - 1u - ids_of_quad(lane % FRONT_LANES);
    // The sums of this lane's bins, up to each.
    var own: vec4u;
    var sum = 0u;
    if lane < FRONT_LANES {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            sum += min(atomicLoad(&sh_bins[bins[nth]]), FULL);
            own[nth] = sum;
        }
    }
    if lane == 0u {
        atomicStore(&sh_sure_edge, OUTER_EDGES.sure);
        atomicStore(&sh_maybe_edge, OUTER_EDGES.maybe);
    }
    let running = running_sum(lane, Wide(sum, 0u));

    if lane < FRONT_LANES {
        let beyond = select(min(running.before.low, FULL), FULL, running.before.high != 0u);
        // Top-k drops all but k tokens, and its error is that of a count of k.
        let dropped = select(pinned(f32(running.total.low) - action.value), DROPPED_UNITS, binning.by_mass);
        let goal = select(action.value, DROPPED_UNITS, binning.by_mass);
        let edges = judge_edges(binning, bins, beyond + own, dropped, goal, exact_to);
        atomicMax(&sh_sure_edge, edges.sure);
        atomicMin(&sh_maybe_edge, edges.maybe);
    }
    workgroupBarrier();
    // There are no edges among the overflow bins.
    let maybe = atomicLoad(&sh_maybe_edge);
    return Edges(min(atomicLoad(&sh_sure_edge), LAST_BIN), select(max(maybe, 1u), OUTER_EDGES.maybe, maybe > LAST_BIN));
}
