// The tokens among which a cutoff is still sought, and how they are spread over a tally's bins.
//
// A first window takes every token, and goes by deviation, since half of all keys lie between -1 and 1.
// A later one takes the tokens of one bin of the window before it, and goes by place or, among ties, by id.
// import cut/order
// import shared/tally

// The tokens that `gather` was sure of come before all the undecided ones.
const SURE_BIN = 0u;

const AXIS_DEVIATION = 0u;
const AXIS_PLACE = 1u;
const AXIS_ID = 2u;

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

// It spreads the tokens between two ranks.
fn first_window(order: Order, first: Rank, last: Rank) -> Window {
    // Few tokens are nearer to the centre than this, and few that matter are farther.
    const NEAREST = 0.25;
    const FARTHEST = 63.0;
    let ends = bitcast<vec4f>(placed_by(order, Tokens(vec2(first.key, last.key).xyxy, vec4(0u))).deviations);
    let far = min(ends.y, FARTHEST);
    // From the top on is from the centre on, wherever that is.
    let near = min(max(select(ends.x, 0.0, first.key >= order.f.ceiling_key), far * (NEAREST / FARTHEST)), far);
    var window = window_along(AXIS_DEVIATION, Interval(bitcast<u32>(near), bitcast<u32>(far)), ANY, ANY);
    if first.key == last.key && first.id < last.id && !order.by_deviation {
        window = window_along(AXIS_ID, Interval(first.id, min(last.id, params.vocab)), ANY, ANY);
    }
    return window;
}

// It holds just the tokens with these places and ids.
fn later_window(places: Interval, ids: Interval) -> Window {
    if places.lowest == places.highest {
        return window_along(AXIS_ID, ids, places, ids);
    }
    return window_along(AXIS_PLACE, places, places, ids);
}

// NOWHERE for a token that is not in the window.
fn bins_in(window: Window, placed: Placed) -> vec4u {
    var along = placed.deviations;
    var inside = placed.are_tokens;
    if window.axis != AXIS_DEVIATION {
        along = select(placed.ids, placed.places, window.axis == AXIS_PLACE);
        inside &= each_inside(placed.places, window.places) & each_inside(placed.ids, window.ids);
    }
    let offsets = (max(along, vec4(window.origin)) - window.origin) >> vec4(window.shift);
    return select(vec4(NOWHERE), SURE_BIN + 1u + min(offsets, vec4(TALLY_BINS - 2u)), inside);
}
