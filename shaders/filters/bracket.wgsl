// Brackets a cutoff from a probe of the row, one token in sixteen, so that `gather` has to list only
// a few thousand tokens. `finish` sees a bracket that missed, so no promise rests on it. But it
// decides which tokens are summed singly, and so their rounding: every float here is pinned.
//
// What is estimated is the weight of the *tail* beyond each edge of a histogram. The tail is many
// light tokens, which a probe sees well, and the row's exact total says how much of it must go.
// import filters/probe
// import filters/shortlist
// import filters/thresholds
// import shared/prefix

const LANE_BINS = 8u;
const BINS = LANES * LANE_BINS;
// What the weight that must go comes to in the bins, and the most that a token adds to one.
const DROPPED_UNITS = 0x1p21f;
const MOST_UNITS = 6250003.0;
// Typical-p may drop the heaviest tokens, which a probe sees badly. So many come from a shortlist.
const EXACT_HEAD = 64u;

var<workgroup> sh_bins: array<atomic<u32>, BINS>;
// The cutoff lies after the first of these edges, and before the second.
var<workgroup> sh_edges: array<atomic<u32>, 2>;

// A glimpse is a quad for each lane, which shows how far the row reaches and where it has many ties.
var<workgroup> sh_widest: atomic<u32>;
// For the bin at each end of the bracket: a key in it, and how many glimpsed tokens.
var<workgroup> sh_end_keys: array<atomic<u32>, 2>;
var<workgroup> sh_end_counts: array<atomic<u32>, 2>;
// A bit for each end that has too many ties to list.
var<workgroup> sh_crowded_ends: atomic<u32>;

// One lane calls it, and a barrier must follow.
fn clear_glimpse() {
    atomicStore(&sh_widest, 0u);
    atomicStore(&sh_crowded_ends, 0u);
    for (var end = 0u; end < 2u; end++) { // unrolled
        atomicStore(&sh_end_keys[end], KEY_NONE);
        atomicStore(&sh_end_counts[end], 0u);
    }
}

fn nothing_sure_in(band: Band) -> Bracket {
    return Bracket(Band(band.first, BEFORE_ALL), band);
}

// How tokens are put into bins, and what they add there.
struct Ruler {
    f: Falloff,
    centre: f32,
    // The width of a bin in deviation from the centre, and the bins in a unit of it.
    width: f32,
    zoom: f32,
    // Unless it is KEY_NONE, the bins part the tokens of this key by id, and the first bin and the
    // last take all other tokens.
    tied_key: u32,
    // For each unit of weight. Zero counts tokens instead.
    units: f32,
}

// The log2 of the ids in a bin of ties: whole blocks, for which `gather` has a quick way.
fn tied_shift() -> u32 {
    return firstLeadingBit((params.vocab / (BINS - 2u)) | (BLOCK_TOKENS - 1u)) + 1u;
}

fn deviations_of(ruler: Ruler, d: vec4f) -> vec4f {
    return pinned4(abs(pinned4(d) - ruler.centre));
}

fn tied_deviation(ruler: Ruler) -> f32 {
    return deviations_of(ruler, distances(ruler.f, vec4(ruler.tied_key))).x;
}

fn bins_of(ruler: Ruler, tokens: Tokens, d: vec4f) -> vec4u {
    let deviations = deviations_of(ruler, d);
    if ruler.tied_key == KEY_NONE {
        return rounded(min(deviations * ruler.zoom, vec4(f32(BINS - 1u))));
    }
    let others = select(vec4(0u), vec4(BINS - 1u), deviations > vec4(tied_deviation(ruler)));
    return select(others, 1u + (tokens.ids >> vec4(tied_shift())), tokens.keys == vec4(ruler.tied_key));
}

// The deviations at which these bins start. Each lies around its own multiple of the width.
fn starts_of(ruler: Ruler, bins: vec4u) -> vec4f {
    return pinned4(pinned4(max(vec4f(vec4i(bins)) - 0.5, vec4(0.0))) * ruler.width);
}

fn units_at(ruler: Ruler, d: vec4f) -> vec4f {
    return select(pinned4(exp2(-d) * ruler.units), vec4(1.0), ruler.units == 0.0);
}

// Returns what the tokens add to the last bin. Most lie there, so a lane sums it by itself.
fn add_to_histogram(lane: u32, ruler: Ruler, tokens: Tokens, standing_for: f32) -> u32 {
    let d = distances(ruler.f, tokens.keys);
    let bins = bins_of(ruler, tokens, d);
    let units = rounded(min(units_at(ruler, d) * standing_for, vec4(MOST_UNITS)));
    let amounts = select(units, vec4(0u), tokens.keys == vec4(KEY_NONE));
    let is_last = bins == vec4(BINS - 1u);
    // In place of a branch, those add nothing to a bin that no other lane takes for that.
    let places = select(bins, vec4(lane), is_last);
    for (var i = 0u; i < 4u; i++) { // unrolled
        atomicAdd(&sh_bins[places[i]], select(amounts[i], 0u, is_last[i]));
    }
    return sum_of(select(vec4(0u), amounts, is_last));
}

// The shortlist has the band's first `exact` tokens, and the probe stands for the others.
fn fill_bins(lane: u32, row: Row, band: Band, ruler: Ruler, exact: u32) {
    var probed = band;
    var last_bin = 0u;
    if LISTS && exact != 0u {
        let last = shortlisted_at(exact - 1u);
        probed.first = Rank(last.key, last.id + 1u);
        if lane < exact {
            let mine = shortlisted_at(lane);
            last_bin = add_to_histogram(lane, ruler, Tokens(vec4(mine.key, vec3(KEY_NONE)), vec4(mine.id)), 1.0);
        }
    }
    var probe = probe_from(lane);
    while probe.ix < params.chunks {
        last_bin += add_to_histogram(lane, ruler, within(next_probed(&probe, row), probed), f32(PROBED_ONE_IN));
    }
    if last_bin != 0u {
        atomicAdd(&sh_bins[BINS - 1u], last_bin);
    }
}

// How far the estimate may be out where tokens add `token` units and it should come to `goal`.
// No token beyond there is heavier, which bounds the variance.
fn margin(ruler: Ruler, token: vec4f, goal: f32, other_variance: vec4f) -> vec4f {
    // In standard deviations. The likeliest tokens are often neighbours, which a count feels.
    let sigmas = select(3.5, 5.0, ruler.units == 0.0);
    // What all tokens add alike cannot be misjudged.
    let above_mean = pinned4(max(token - pinned(goal / f32(params.vocab)), 0.125 * token));
    let variance = pinned4(above_mean * pinned(f32(PROBED_ONE_IN - 1u) * goal)) + other_variance;
    let wanted = sigmas * pinned4(pinned4(sqrt(variance)) + f32(PROBED_ONE_IN) * token);
    // A wider bracket would be sure to overflow the list.
    return min(wanted, f32(params.list_capacity * 2u / 5u) * token);
}

// Leaves the edges in `sh_edges`. The lanes take the bins from the far end, to sum up tails.
fn find_edges(lane: u32, action: Action, ruler: Ruler, lightest_exact: f32) {
    // More is as good as infinite, and eight of it fit a word.
    const FULL = 1u << 27u;
    let last_bin = BINS - 1u - lane * LANE_BINS;
    // The sums of this lane's bins, up to each.
    var own: array<vec4u, 2>;
    var sum = 0u;
    for (var nth = 0u; nth < 8u; nth++) { // unrolled
        sum += min(atomicLoad(&sh_bins[last_bin - nth]), FULL);
        own[nth / 4u][nth % 4u] = sum;
    }
    let running = running_sum(lane, Wide(sum, 0u));
    let beyond = select(min(running.before.low, FULL), FULL, running.before.high != 0u);

    let by_count = ruler.units == 0.0;
    let dropped = select(DROPPED_UNITS, pinned(f32(running.total.low) - action.value), by_count);
    let goal = select(DROPPED_UNITS, action.value, by_count);
    let heavy = units_at(ruler, vec4(lightest_exact)).x;
    let head_variance = pinned(f32(PROBED_ONE_IN * EXACT_HEAD) * heavy * heavy);
    var edges = vec2(0u, BINS);
    for (var half = 0u; half < 2u; half++) { // unrolled
        let bins = last_bin - ids_of_quad(half);
        let tails = vec4f(vec4i(beyond + own[half]));
        let radii = select(vec4(tied_deviation(ruler)), starts_of(ruler, bins), ruler.tied_key == KEY_NONE);
        let drops_probed_head = pinned4(ruler.centre - radii) > vec4(lightest_exact);
        let other_variance = select(vec4(0.0), vec4(head_variance), drops_probed_head);
        let slack = margin(ruler, units_at(ruler, ruler.centre + radii), goal, other_variance);
        // Where too much lies beyond an edge, all before it is kept. Where too little does, none beyond it is.
        let excess = pinned4(tails - dropped);
        edges.x = max(edges.x, max_of(select(vec4(0u), bins, excess >= slack)));
        edges.y = min(edges.y, min_of(select(vec4(BINS), max(bins, vec4(1u)), excess <= -slack)));
    }
    atomicMax(&sh_edges[0], edges.x);
    atomicMin(&sh_edges[1], edges.y);
}

// The tokens of the bins before an edge.
fn band_before(ruler: Ruler, edge: u32) -> Band {
    let parts_ties = ruler.tied_key != KEY_NONE;
    let radius = select(starts_of(ruler, vec4(edge)).x, tied_deviation(ruler) + TYPICAL_TIE / 2.0, parts_ties);
    let band = band_around(ruler.f, ruler.centre, radius);
    let last_tie = Rank(ruler.tied_key, ((edge - 1u) << tied_shift()) - 1u);
    return Band(band.first, rank_if(parts_ties, rank_if(edge == 1u, all_at(ruler.tied_key + 1u), last_tie), band.last));
}

// The bracket, narrowed by what the edges say.
fn narrowed(from_bracket: Bracket, ruler: Ruler, edges: vec2u, band: Band) -> Bracket {
    var bracket = from_bracket;
    let sure = overlap(band_before(ruler, edges.x), band);
    let maybe = overlap(band_before(ruler, edges.y), band);
    if edges.x != 0u && precedes(bracket.sure.last, sure.last) {
        bracket.sure = sure;
    }
    if edges.y != BINS && !precedes(bracket.maybe.last, maybe.last) {
        bracket.maybe = maybe;
    }
    return bracket;
}

// A bit for each end of the bracket whose bin holds too many tokens to list. They are taken to be
// ties, whose key it leaves in `sh_end_keys`.
fn crowded_ends(ruler: Ruler, glimpse: Tokens, end_bins: vec2u) -> u32 {
    let d = distances(ruler.f, glimpse.keys);
    let bins = bins_of(ruler, glimpse, d);
    let in_tail = (glimpse.keys != vec4(KEY_NONE)) & (d >= vec4(ruler.centre));
    for (var end = 0u; end < 1u + u32(end_bins.x != end_bins.y); end++) {
        let inside = in_tail & (bins == vec4(end_bins[end]));
        if any(inside) {
            atomicMax(&sh_end_keys[end], max_of(only(glimpse, inside).keys));
            let own = sum_of(vec4u(inside));
            let glimpsed = atomicAdd(&sh_end_counts[end], own) + own;
            if glimpsed * (params.vocab / (4u * LANES)) > params.list_capacity / 5u {
                atomicOr(&sh_crowded_ends, 1u << end);
            }
        }
    }
    return workgroupUniformLoad(&sh_crowded_ends);
}

fn ruler_for(lane: u32, progress: Progress, action: Action, glimpse: Tokens) -> Ruler {
    var ruler: Ruler;
    ruler.centre = centre_of(action, progress.totals);
    ruler.f = falloff(progress.top, UNIT_SCALE);
    var reach = 256.0;
    if cuts_by_mass(action) {
        let dropped = pinned(max(1.0 - action.value, 1e-7) * progress.totals.mass);
        ruler.f = falloff(progress.top, scale_of(action, progress));
        ruler.units = pinned(DROPPED_UNITS / dropped);
        // All the tokens beyond this distance together weigh at most half of what the action drops.
        let negligible = pinned(log2(f32(2u * params.vocab) / dropped));
        reach = max(negligible - ruler.centre, max(ruler.centre, 1.0));
    }

    // A token that is not there counts as the least deviation but zero.
    let deviations = bitcast<vec4u>(deviations_of(ruler, distances(ruler.f, glimpse.keys)));
    atomicMax(&sh_widest, max_of(select(deviations, vec4(1u), glimpse.keys == vec4(KEY_NONE))));
    workgroupBarrier();
    let widest_bits = atomicLoad(&sh_widest);
    let widest = bitcast<f32>(widest_bits);
    let extent = select(min(reach, widest), reach, widest < 1e-20);
    ruler.zoom = pinned(f32(BINS - 1u) / extent);
    ruler.width = pinned(extent / f32(BINS - 1u));
    // A glimpse of nothing but the top's ties goes straight to parting them.
    ruler.tied_key = select(KEY_NONE, progress.top, widest_bits == 0u);
    return ruler;
}

// The shortlist holds the band's first `exact` tokens.
fn estimate_bracket(lane: u32, row: Row, progress: Progress, action: Action, exact: u32) -> Bracket {
    let glimpse = within(quad_tokens(row, probed_quad(lane * params.chunks / LANES)), progress.band);
    var ruler = ruler_for(lane, progress, action, glimpse);
    var lightest_exact = FAR;
    if LISTS && exact == EXACT_HEAD {
        lightest_exact = pinned(distance_of(ruler.f, shortlisted_at(EXACT_HEAD - 1u).key));
    }

    // One histogram goes by deviation. Then one more parts the ties at each crowded end.
    var bracket = nothing_sure_in(progress.band);
    var ends_to_part = 0u;
    for (var turn = 0u; ; turn++) {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            atomicStore(&sh_bins[lane + nth * LANES], 0u);
        }
        workgroupBarrier();
        if lane == 0u {
            atomicStore(&sh_edges[0], 0u);
            atomicStore(&sh_edges[1], BINS);
        }
        fill_bins(lane, row, progress.band, ruler, exact);
        workgroupBarrier();
        find_edges(lane, action, ruler, lightest_exact);
        workgroupBarrier();
        let edges = vec2(atomicLoad(&sh_edges[0]), atomicLoad(&sh_edges[1]));
        bracket = narrowed(bracket, ruler, edges, progress.band);

        if turn == 0u {
            let is_parted = ruler.tied_key != KEY_NONE;
            ends_to_part = crowded_ends(ruler, only(glimpse, vec4(!is_parted)), vec2(edges.x, edges.y - 1u));
        }
        if ends_to_part == 0u {
            break;
        }
        ruler.tied_key = atomicLoad(&sh_end_keys[firstTrailingBit(ends_to_part)]);
        ends_to_part = without_lowest_bit(ends_to_part);
    }
    bracket.sure = overlap(bracket.sure, bracket.maybe);
    return bracket;
}
