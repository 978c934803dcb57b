// Brackets a cutoff from a sample of the row, one quad in sixteen, so that `gather` has to list
// only a few thousand tokens. `finish` sees a bracket that missed, so no result rests on it.
//
// What is estimated is the weight of the *tail* beyond each edge of a histogram. The tail is many
// light tokens, which a sample sees well, and the row's exact total says how much of it must go.
// import filters/shortlist
// import filters/thresholds
// import shared/prefix

const SAMPLED_ONE_IN = 16u;
const LANE_BINS = 8u;
const BINS = LANES * LANE_BINS;
// What the weight that must go comes to in the bins, and the most that a token adds to one.
const DROPPED_UNITS = 0x1p24f;
const MOST_UNITS = 50000017.0;
// The bracket's half-width, in standard deviations.
const SIGMAS = 3.5;
// Typical-p may drop the heaviest tokens, which a sample sees badly. So many come from a shortlist.
const EXACT_HEAD = 64u;

var<workgroup> sh_bins: array<atomic<u32>, BINS>;
var<workgroup> sh_widest: atomic<u32>;
// The cutoff lies after the first of these edges, and before BINS minus the second.
var<workgroup> sh_edges: array<atomic<u32>, 2>;
// For the bin at each end of the bracket: a key in it, and how many glimpsed tokens.
var<workgroup> sh_end_keys: array<atomic<u32>, 2>;
var<workgroup> sh_end_counts: array<atomic<u32>, 2>;

// One lane calls it, and a barrier must follow.
fn clear_bracket() {
    atomicStore(&sh_widest, 0u);
    for (var end = 0u; end < 2u; end++) { // unrolled
        atomicStore(&sh_end_keys[end], KEY_NONE);
        atomicStore(&sh_end_counts[end], 0u);
    }
}

struct Bracket {
    sure: Band,
    maybe: Band,
}

// How tokens are put into bins, and what they add there.
struct Ruler {
    f: Falloff,
    centre: f32,
    // Bins for each unit of deviation from the centre.
    zoom: f32,
    // Unless it is KEY_NONE, the bins part the tokens of this key by id, and the first bin and the
    // last take all other tokens.
    tied_key: u32,
    // For each unit of weight. Zero counts tokens instead.
    units: f32,
}

fn sampled_tokens(row: Row, band: Band, ix: u32) -> Tokens {
    var hash = ix * 0x9e3779b1u;
    hash = (hash ^ (hash >> 15u)) * 0x85ebca6bu;
    return within(quad_tokens(row, SAMPLED_ONE_IN * ix + (hash >> 28u)), band);
}

fn tied_shift() -> u32 {
    return firstLeadingBit((params.vocab / (BINS - 2u)) | (BLOCK_TOKENS - 1u)) + 1u;
}

fn tied_deviation(ruler: Ruler) -> f32 {
    return abs(distance_of(ruler.f, ruler.tied_key) - ruler.centre);
}

fn bins_of(ruler: Ruler, tokens: Tokens) -> vec4u {
    let deviations = abs(distances(ruler.f, tokens.keys) - ruler.centre);
    if ruler.tied_key == KEY_NONE {
        return vec4u(min(deviations * ruler.zoom, vec4(f32(BINS - 1u))));
    }
    let others = select(vec4(0u), vec4(BINS - 1u), deviations > vec4(tied_deviation(ruler)));
    return select(others, 1u + (tokens.ids >> vec4(tied_shift())), tokens.keys == vec4(ruler.tied_key));
}

fn units_at(ruler: Ruler, d: vec4f) -> vec4f {
    return select(exp2(-d) * ruler.units, vec4(1.0), ruler.units == 0.0);
}

// Tokens that rank after `exact` are known only from the sample; the shortlist has the others.
fn fill_bins(lane: u32, row: Row, band: Band, ruler: Ruler, exact: u32) {
    var after = band;
    if exact != 0u {
        let last = listed_at(exact - 1u);
        after.first = Rank(last.key, last.id + 1u);
        let mine = listed_at(lane);
        if lane < exact {
            let units = units_at(ruler, distances(ruler.f, vec4(mine.key))).x;
            atomicAdd(&sh_bins[bins_of(ruler, Tokens(vec4(mine.key), vec4(mine.id))).x], u32(min(units, MOST_UNITS)));
        }
    }
    var ix = lane;
    loop {
        let tokens = sampled_tokens(row, after, min(ix, params.chunks - 1u));
        let bins = bins_of(ruler, tokens);
        let units = units_at(ruler, distances(ruler.f, tokens.keys)) * f32(SAMPLED_ONE_IN);
        let amounts = vec4u(min(units + 0.5, vec4(MOST_UNITS)));
        for (var place = 0u; place < 4u; place++) { // unrolled
            if tokens.keys[place] != KEY_NONE && ix < params.chunks {
                atomicAdd(&sh_bins[bins[place]], amounts[place]);
            }
        }
        continuing {
            ix += LANES;
            break if ix >= params.chunks;
        }
    }
}

// How far the estimate may be out where tokens add `token` units and it should come to `goal`.
// No token beyond there is heavier, which bounds the variance.
fn margin(token: vec4f, goal: f32, other_variance: vec4f) -> vec4f {
    let variance = f32(SAMPLED_ONE_IN - 1u) * token * goal + other_variance;
    let wanted = SIGMAS * (sqrt(variance) + f32(SAMPLED_ONE_IN) * token);
    // A wider bracket would be sure to overflow the list.
    return min(wanted, 0.4 * f32(params.list_capacity) * token);
}

// Leaves the edges in `sh_edges`. The lanes take the bins from the far end, to sum up tails.
fn find_edges(lane: u32, step: Step, ruler: Ruler, lightest_exact: f32) {
    let end = BINS - lane * LANE_BINS;
    var own = 0u;
    var amounts: array<u32, LANE_BINS>;
    for (var nth = 0u; nth < 8u; nth++) { // unrolled
        amounts[nth] = min(atomicLoad(&sh_bins[end - 1u - nth]), 1u << 28u);
        own += amounts[nth];
    }
    let running = running_sum(lane, Wide(own, 0u));
    let by_count = ruler.units == 0.0;
    let dropped = select(DROPPED_UNITS, f32(running.total.low) - step.value, by_count);
    let goal = select(dropped, step.value, by_count);
    let heavy = units_at(ruler, vec4(lightest_exact)).x;
    var beyond = f32(running.before.low) + f32(running.before.high) * 0x1p32f;
    var edges = vec2(0u);
    for (var first = 0u; first < 2u; first++) { // unrolled
        let edge = end - 1u - ids_of_quad(first);
        let a = vec4f(vec4(amounts[4u * first], amounts[4u * first + 1u], amounts[4u * first + 2u], amounts[4u * first + 3u]));
        let tail = beyond + vec4(a.x, a.x + a.y, a.x + a.y + a.z, a.x + a.y + a.z + a.w);
        let radius = select(vec4(tied_deviation(ruler)), vec4f(edge) / ruler.zoom, ruler.tied_key == KEY_NONE);
        let drops_sampled_head = ruler.centre - radius > vec4(lightest_exact);
        let head_variance = select(vec4(0.0), vec4(f32(SAMPLED_ONE_IN * EXACT_HEAD) * heavy * heavy), drops_sampled_head);
        let slack = margin(units_at(ruler, ruler.centre + radius), goal, head_variance);
        edges.x = max(edges.x, max_of(select(vec4(0u), edge, tail - slack >= vec4(dropped))));
        edges.y = max(edges.y, max_of(select(vec4(0u), BINS - max(edge, vec4(1u)), tail + slack <= vec4(dropped))));
        beyond = tail.w;
    }
    atomicMax(&sh_edges[0], edges.x);
    atomicMax(&sh_edges[1], edges.y);
}

// The tokens of the bins before an edge.
fn band_before(ruler: Ruler, edge: u32) -> Band {
    if ruler.tied_key == KEY_NONE {
        return band_around(ruler.f, ruler.centre, f32(edge) / ruler.zoom);
    }
    let last = rank_if(edge == 1u, all_at(ruler.tied_key + 1u), Rank(ruler.tied_key, ((edge - 1u) << tied_shift()) - 1u));
    return Band(band_around(ruler.f, ruler.centre, tied_deviation(ruler) + TYPICAL_TIE / 2.0).first, last);
}

// For each end of the bracket, a key with too many ties to list, or KEY_NONE.
fn crowded_keys(ruler: Ruler, glimpse: Tokens, end_bins: vec2u) -> vec2u {
    let bins = bins_of(ruler, glimpse);
    let in_tail = (glimpse.keys != vec4(KEY_NONE)) & (distances(ruler.f, glimpse.keys) >= vec4(ruler.centre));
    for (var end = 0u; end < 2u; end++) { // unrolled
        let inside = in_tail & (bins == vec4(end_bins[end]));
        if any(inside) {
            atomicMax(&sh_end_keys[end], max_of(only(glimpse, inside).keys));
            atomicAdd(&sh_end_counts[end], sum_of(vec4u(inside)));
        }
    }
    let counts = vec2(workgroupUniformLoad(&sh_end_counts[0]), workgroupUniformLoad(&sh_end_counts[1]));
    let keys = vec2(workgroupUniformLoad(&sh_end_keys[0]), workgroupUniformLoad(&sh_end_keys[1]));
    return select(vec2(KEY_NONE), keys, counts * (params.vocab / (4u * LANES)) > vec2(params.list_capacity / 5u));
}

// The shortlist holds the band's first `exact` tokens.
fn bracket_of(lane: u32, row: Row, state: State, step: Step, exact: u32) -> Bracket {
    let by_mass = cuts_by_mass(step);
    let dropped = max(1.0 - step.value, 1e-7) * state.totals.mass;
    var ruler = Ruler(falloff(state.top, UNIT_SCALE), centre_of(step, state.totals), 0.0, KEY_NONE, 0.0);
    var reach = 256.0;
    if by_mass {
        ruler.f = falloff(state.top, scale_of(step, state));
        ruler.units = DROPPED_UNITS / dropped;
        // All the tokens beyond this together weigh less than the step drops.
        reach = max(log2(f32(params.vocab) / dropped) + 1.0 - ruler.centre, max(ruler.centre, 1.0));
    }

    // A quad for each lane shows how far the row reaches, and where it has many ties.
    let glimpse = sampled_tokens(row, state.band, lane * params.chunks / LANES);
    let deviations = abs(distances(ruler.f, glimpse.keys) - ruler.centre);
    atomicMax(&sh_widest, max_of(select(bitcast<vec4u>(deviations), vec4(1u), glimpse.keys == vec4(KEY_NONE))));
    let widest_bits = workgroupUniformLoad(&sh_widest);
    let widest = bitcast<f32>(widest_bits);
    ruler.zoom = f32(BINS - 1u) / select(min(reach, widest), reach, widest < 1e-20);
    let lightest_exact = select(FAR, distance_of(ruler.f, listed_at(EXACT_HEAD - 1u).key), exact == EXACT_HEAD);

    var bracket = Bracket(Band(state.band.first, BEFORE_ALL), state.band);
    var crowded = vec2(KEY_NONE);
    // A glimpse of nothing but ties goes straight to parting them.
    var parted = u32(widest_bits == 0u);
    ruler.tied_key = select(KEY_NONE, state.top, parted != 0u);
    loop {
        for (var bin = lane; bin < BINS; bin += LANES) {
            atomicStore(&sh_bins[bin], 0u);
        }
        workgroupBarrier();
        if lane < 2u {
            atomicStore(&sh_edges[lane], 0u);
        }
        fill_bins(lane, row, state.band, ruler, exact);
        workgroupBarrier();
        find_edges(lane, step, ruler, lightest_exact);
        workgroupBarrier();
        let edges = vec2(atomicLoad(&sh_edges[0]), BINS - atomicLoad(&sh_edges[1]));
        let sure = overlap(band_before(ruler, edges.x), state.band);
        let maybe = overlap(band_before(ruler, edges.y), state.band);
        if edges.x != 0u && precedes(bracket.sure.last, sure.last) {
            bracket.sure = sure;
        }
        if edges.y != BINS && !precedes(bracket.maybe.last, maybe.last) {
            bracket.maybe = maybe;
        }
        if parted == 0u {
            crowded = crowded_keys(ruler, glimpse, vec2(edges.x, edges.y - 1u));
        }
        let tied_key = max(crowded.x, crowded.y);
        if tied_key == KEY_NONE {
            break;
        }
        crowded = select(crowded, vec2(KEY_NONE), crowded == vec2(tied_key));
        ruler.tied_key = tied_key;
        parted++;
    }
    bracket.sure = overlap(bracket.sure, bracket.maybe);
    return bracket;
}
