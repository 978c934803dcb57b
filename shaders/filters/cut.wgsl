// The exact cutoff among an action's undecided tokens, by one workgroup.
//
// It tallies the tokens in the action's order, and finds the bin that the goal falls in. On a second
// sweep it keeps the tokens of the earlier bins, and collects that bin's. If those are so few that
// each lane can take one, they settle it among themselves. If not, it starts again on them alone.
// import filters/draw
// import filters/survey
// import filters/undecided

const CUT_TALLY = Tally(1u, TALLY_BINS);
// The tokens that `gather` was sure of come before all the undecided ones.
const SURE_BIN = 0u;

// The order in which an action takes tokens, and what each adds on the way to its goal.
struct Order {
    f: Falloff,
    // A token's deviation is how far its distance is from this.
    centre: f32,
    // Typical-p goes by deviation. The others go by key, which orders deviations from zero too.
    by_deviation: bool,
    by_mass: bool,
    // Whether the kept tokens' moment is wanted.
    with_moments: bool,
}

// Four tokens, as an order sees them. Lower places come first, and then lower ids.
struct Placed {
    ids: vec4u,
    places: vec4u,
    distances: vec4f,
    // As bits, which order positive floats.
    deviations: vec4u,
}

fn placed_by(order: Order, tokens: Tokens) -> Placed {
    let d = pinned4(distances(order.f, tokens.keys));
    let deviations = bitcast<vec4u>(abs(d - order.centre));
    return Placed(tokens.ids, select(~tokens.keys, deviations, order.by_deviation), d, deviations);
}

fn amounts_of(order: Order, d: vec4f) -> vec4f {
    return select(vec4(1.0), exp2(-d), order.by_mass);
}

// Both ends are included.
struct Interval {
    lowest: u32,
    highest: u32,
}

const ANY = Interval(0u, 0xffffffffu);

fn each_inside(values: vec4u, interval: Interval) -> vec4<bool> {
    // A value under the interval wraps round to a huge one.
    return values - interval.lowest <= vec4(interval.highest - interval.lowest);
}

const AXIS_DEVIATION = 0u;
const AXIS_PLACE = 1u;
const AXIS_ID = 2u;

// The tokens that are still in question, and how they are spread over the bins.
struct Window {
    places: Interval,
    ids: Interval,
    axis: u32,
    // Where on that axis the bins start, and the log2 of a bin's width.
    origin: u32,
    shift: u32,
}

// Tokens beyond `spread` go into the first bin or the last.
fn window_along(axis: u32, spread: Interval, places: Interval, ids: Interval) -> Window {
    return Window(places, ids, axis, spread.lowest, shift_into_bins(spread.highest - spread.lowest));
}

// A first window takes every token, and spreads those between two ranks. It goes by deviation,
// since half of all keys lie between -1 and 1.
fn window_between(order: Order, first: Rank, last: Rank) -> Window {
    // Few tokens are nearer to the centre than this, and few that matter are farther.
    const NEAREST = 0.25;
    const FARTHEST = 63.0;
    if first.key == last.key && first.id < last.id && !order.by_deviation {
        return window_along(AXIS_ID, Interval(first.id, min(last.id, params.vocab)), ANY, ANY);
    }
    let ends = bitcast<vec4f>(placed_by(order, Tokens(vec2(first.key, last.key).xyxy, vec4(0u))).deviations);
    let far = min(ends.y, FARTHEST);
    // From the top on is from the centre on, wherever that is.
    let near = min(max(select(ends.x, 0.0, first.key >= order.f.ceiling_key), far * (NEAREST / FARTHEST)), far);
    return window_along(AXIS_DEVIATION, Interval(bitcast<u32>(near), bitcast<u32>(far)), ANY, ANY);
}

// NOWHERE for a token that is not in the window.
fn bins_of(window: Window, tokens: Tokens, placed: Placed) -> vec4u {
    var along = select(placed.deviations, placed.places, window.axis == AXIS_PLACE);
    along = select(along, placed.ids, window.axis == AXIS_ID);
    let offsets = (max(along, vec4(window.origin)) - window.origin) >> vec4(window.shift);
    let bins = SURE_BIN + 1u + min(offsets, vec4(TALLY_BINS - 2u));
    let inside = each_inside(placed.places, window.places) & each_inside(placed.ids, window.ids);
    return select(vec4(NOWHERE), bins, inside & (tokens.keys != vec4(KEY_NONE)));
}

fn tally_undecided(lane: u32, undecided: Undecided, order: Order, window: Window) {
    var sweep = sweep_from(lane, undecided);
    while goes_on(sweep, undecided) {
        let tokens = next_quad(&sweep, undecided);
        let placed = placed_by(order, tokens);
        let bins = bins_of(window, tokens, placed);
        let amounts = select(vec4(0.0), amounts_of(order, placed.distances), bins != vec4(NOWHERE));
        add_to_bins(CUT_TALLY, bins, wide4_of(amounts));
    }
}

// A token of the bin that the goal falls in.
struct Contender {
    place: u32,
    id: u32,
    // First the bits of its distance, in `low`, and then what it adds towards the goal.
    amount: Wide,
}

var<workgroup> sh_contenders: array<Contender, LANES>;
var<workgroup> sh_collected: atomic<u32>;
// The extents of their places, then of their ids.
var<workgroup> sh_extents: array<atomic<u32>, 4>;
// The place and id of the last token kept.
var<workgroup> sh_cutoff: array<atomic<u32>, 2>;

// The highest, and the complement of the lowest, so that both are maxima.
fn extents_of(values: vec4u, counted: vec4<bool>) -> vec2u {
    return vec2(max_of(select(vec4(0u), values, counted)), max_of(select(vec4(0u), ~values, counted)));
}

// Returns how many have been collected so far.
fn collect(placed: Placed, contends: vec4<bool>) -> u32 {
    let first = atomicAdd(&sh_collected, sum_of(vec4u(contends)));
    var left = bits_of(contends);
    for (var at = first; left != 0u && at < LANES; at++) {
        let i = firstTrailingBit(left);
        sh_contenders[at] = Contender(placed.places[i], placed.ids[i], Wide(bitcast<u32>(placed.distances[i]), 0u));
        left = without_lowest_bit(left);
    }
    return first + sum_of(vec4u(contends));
}

// Keeps the tokens of the bins before `crossed`, and collects that bin's as far as they fit.
// The kept ones' weights go to their runs, and their count and moment to `kept`.
fn sift_undecided(
    lane: u32,
    undecided: Undecided,
    order: Order,
    window: Window,
    crossed: u32,
    kept: ptr<function, Weighed>,
) {
    var extents = vec4(0u);
    var collected = 0u;
    var sweep = sweep_from(lane, undecided);
    while goes_on(sweep, undecided) {
        let tokens = next_quad(&sweep, undecided);
        let placed = placed_by(order, tokens);
        let bins = bins_of(window, tokens, placed);
        let is_kept = bins < vec4(crossed);
        let weights = select(vec4(0.0), exp2(-placed.distances), is_kept);
        add_to_bins(runs(), (placed.ids / BLOCK_TOKENS) >> vec4(run_shift()), wide4_of(weights));
        (*kept).count += sum_of(vec4u(is_kept));
        if order.with_moments {
            (*kept).moment = wide_add((*kept).moment, wide_sum(weights * placed.distances));
        }
        let contends = bins == vec4(crossed);
        if any(contends) {
            extents = max(extents, vec4(extents_of(placed.places, contends), extents_of(placed.ids, contends)));
            // Once they are too many, nobody asks how many.
            if collected <= LANES {
                collected = collect(placed, contends);
            }
        }
    }
    if any(extents != vec4(0u)) {
        for (var i = 0u; i < 4u; i++) { // unrolled
            atomicMax(&sh_extents[i], extents[i]);
        }
    }
}

// The window that holds just the tokens that were collected.
fn window_of_collected() -> Window {
    let places = Interval(~atomicLoad(&sh_extents[1]), atomicLoad(&sh_extents[0]));
    let ids = Interval(~atomicLoad(&sh_extents[3]), atomicLoad(&sh_extents[2]));
    if places.lowest == places.highest {
        return window_along(AXIS_ID, ids, places, ids);
    }
    return window_along(AXIS_PLACE, places, places, ids);
}

// A lane takes each of the `count` contenders, and keeps it if those before it fall short of `rest`.
fn settle_contenders(lane: u32, count: u32, order: Order, rest: Wide, kept: ptr<function, Weighed>) {
    var mine: Contender;
    var d = 0.0;
    if lane < count {
        mine = sh_contenders[lane];
        d = bitcast<f32>(mine.amount.low);
        mine.amount = wide_of(amounts_of(order, vec4(d)).x);
        sh_contenders[lane].amount = mine.amount;
    }
    workgroupBarrier();
    if lane < count {
        var before = WIDE_ZERO;
        var ahead = 0u;
        for (var i = params.zero; i < count; i++) {
            let other = sh_contenders[i];
            let leads = (other.place < mine.place) | ((other.place == mine.place) & (other.id < mine.id));
            before = wide_add(before, wide_if(leads, other.amount, WIDE_ZERO));
            ahead += u32(leads);
        }
        if !wide_less(rest, before) {
            add_to_bin(runs(), run_of_block(mine.id / BLOCK_TOKENS), wide_of(exp2(-d)));
            (*kept).count++;
            (*kept).moment = wide_add((*kept).moment, wide_of(exp2(-d) * d));
            if wide_less(rest, wide_add(before, mine.amount)) || ahead + 1u == count {
                atomicStore(&sh_cutoff[0], mine.place);
                atomicStore(&sh_cutoff[1], mine.id);
            }
        }
    }
}

// Where the search starts.
struct Search {
    undecided: Undecided,
    window: Window,
    // The cutoff is the token at which the amounts first exceed this.
    goal: Wide,
    // No token that the action could keep lies beyond the undecided ones.
    is_bounded: bool,
}

// Returns whether there is a cutoff, which `cutoff` gives after the next barrier. If there is none,
// every token is kept. `kept` comes as this lane's share of the sure tokens, which are in their runs
// already, and is left as its share of all that are kept, but for the mass: the runs have that.
fn find_cutoff(lane: u32, from_search: Search, order: Order, kept: ptr<function, Weighed>) -> bool {
    var search = from_search;
    let sure = wide_if(order.by_mass, (*kept).mass, wide_of(f32((*kept).count)));
    if wide_less(WIDE_ZERO, sure) {
        add_to_bin(CUT_TALLY, SURE_BIN, sure);
    }
    var collected = 0u;
    loop {
        tally_undecided(lane, search.undecided, order, search.window);
        let tallied = sum_up_tally(lane, CUT_TALLY);
        if lane < 4u {
            atomicStore(&sh_extents[lane], 0u);
        }
        if lane == 0u {
            atomicStore(&sh_collected, 0u);
        }
        let crossing = crossed_bin(lane, tallied, search.goal);

        // The bracket missed if the sure tokens are too many already, or all together too few.
        let has_missed = crossing.place == SURE_BIN || (crossing.place == TALLY_BINS && !search.is_bounded);
        if !has_missed {
            sift_undecided(lane, search.undecided, order, search.window, crossing.place, kept);
            search.goal = crossing.rest;
        } else if lane == 0u {
            atomicStore(&sh_collected, NOWHERE);
        }
        collected = workgroupUniformLoad(&sh_collected);
        if collected <= LANES {
            break;
        }

        search.window = window_of_collected();
        if has_missed {
            // Nothing is sure any more, and every token of the band is undecided.
            search.undecided.listed = NOWHERE;
            search.window = window_between(order, FIRST_RANK, WHOLE_ROW.last);
            *kept = Weighed();
            clear_tally(lane, runs());
        }
        search.is_bounded = true;
        clear_tally(lane, CUT_TALLY);
        workgroupBarrier();
    }
    settle_contenders(lane, collected, order, search.goal, kept);
    return collected != 0u;
}

// Its key stands for its place: for typical-p, the complement of the bits of its deviation.
fn cutoff() -> Rank {
    return Rank(~atomicLoad(&sh_cutoff[0]), atomicLoad(&sh_cutoff[1]));
}
