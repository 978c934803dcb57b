// The exact cutoff among a step's undecided tokens, by one workgroup.
//
// It tallies them into one slot for each lane, and keeps to the slot that the goal falls in,
// until that holds so few that each lane can take one.
// import filters/thresholds
// import shared/prefix
// import source/row

// The undecided tokens: in `gather`'s list, or wherever they are in the row.
struct Pending {
    row: Row,
    count: u32,
    // Which tokens of the row they are.
    band: Band,
}

fn pending_quads(pending: Pending, listed: bool) -> u32 {
    return (select(params.vocab, pending.count, listed) + 3u) / 4u;
}

fn pending_tokens(pending: Pending, listed: bool, quad: u32) -> Tokens {
    if listed {
        let at = pending.row.area + min(4u * quad, params.list_capacity - 4u);
        let tokens = Tokens(four_words(at + params.list_keys_at), four_words(at + params.list_ids_at));
        return only(tokens, ids_of_quad(quad) < vec4(pending.count));
    }
    return within(quad_tokens(pending.row, quad), pending.band);
}

// The order in which a step takes tokens, and what each adds on the way to its goal.
struct Order {
    f: Falloff,
    by_mass: bool,
    by_deviation: bool,
    centre: f32,
}

// Higher places come first, then lower ids.
fn places_of(order: Order, keys: vec4u) -> vec4u {
    // The integer step changes no value. It keeps a compiler from fusing one copy of this and not another.
    let d = bitcast<vec4f>(min(bitcast<vec4u>(distances(order.f, keys)), vec4(0x7f000000u)));
    return select(keys, ~bitcast<vec4u>(abs(d - order.centre)), order.by_deviation);
}

fn amounts_of(order: Order, keys: vec4u) -> Wide4 {
    return wide4_of(select(vec4(1.0), weights(order.f, keys), order.by_mass));
}

struct Span {
    lowest: u32,
    highest: u32,
}

// The tokens that are still in question, and how they are spread over the slots.
struct Window {
    places: Span,
    ids: Span,
    by_id: bool,
    // What the first slot starts from, and the log2 of a slot's width.
    origin: u32,
    shift: u32,
}

fn slot_shift(span: Span) -> u32 {
    return firstLeadingBit((span.highest - span.lowest) | (LANES - 1u)) - firstLeadingBit(LANES - 1u);
}

fn window_over(places: Span, ids: Span) -> Window {
    if places.lowest == places.highest {
        return Window(places, ids, true, ids.lowest, slot_shift(ids));
    }
    return Window(places, ids, false, places.highest, slot_shift(places));
}

// NOWHERE for a token that is not in the window.
fn slots_of(window: Window, places: vec4u, tokens: Tokens) -> vec4u {
    let offsets = select(window.origin - min(places, vec4(window.origin)), tokens.ids - window.origin, window.by_id);
    let inside = (tokens.keys != vec4(KEY_NONE))
        & (places - window.places.lowest <= vec4(window.places.highest - window.places.lowest))
        & (tokens.ids - window.ids.lowest <= vec4(window.ids.highest - window.ids.lowest));
    return select(vec4(NOWHERE), min(offsets >> vec4(window.shift), vec4(LANES - 1u)), inside);
}

// The low words, then the high ones.
var<workgroup> sh_slots: array<atomic<u32>, 2u * LANES>;
// The tokens of one slot: place, id and amount.
var<workgroup> sh_few: array<vec4u, LANES>;
var<workgroup> sh_collected: atomic<u32>;
// The highest place and id among them, then the complements of the lowest.
var<workgroup> sh_extents: array<atomic<u32>, 4>;
var<workgroup> sh_search: atomic<u32>;
var<workgroup> sh_cut: array<atomic<u32>, 2>;

fn clear_slots(lane: u32) {
    atomicStore(&sh_slots[lane], 0u);
    atomicStore(&sh_slots[LANES + lane], 0u);
    workgroupBarrier();
}

fn add_to_slots(slots: vec4u, amounts: Wide4) {
    for (var i = 0u; i < 4u; i++) { // unrolled
        if slots[i] != NOWHERE {
            let low = atomicAdd(&sh_slots[slots[i]], amounts.low[i]) + amounts.low[i];
            let high = amounts.high[i] + u32(low < amounts.low[i]);
            if high != 0u {
                atomicAdd(&sh_slots[LANES + slots[i]], high);
            }
        }
    }
}

fn slot_total(lane: u32) -> Wide {
    workgroupBarrier();
    return Wide(atomicLoad(&sh_slots[lane]), atomicLoad(&sh_slots[LANES + lane]));
}

fn tally(lane: u32, pending: Pending, listed: bool, order: Order, window: Window) -> Running {
    clear_slots(lane);
    var quad = lane;
    loop {
        let tokens = pending_tokens(pending, listed, quad);
        add_to_slots(slots_of(window, places_of(order, tokens.keys), tokens), amounts_of(order, tokens.keys));
        continuing {
            quad += LANES;
            break if quad >= pending_quads(pending, listed);
        }
    }
    if lane < 4u {
        atomicStore(&sh_extents[lane], 0u);
        atomicStore(&sh_collected, 0u);
    }
    return running_sum(lane, slot_total(lane));
}

// Puts a slot's tokens into `sh_few`, if they fit, and their extents into `sh_extents`.
fn collect(lane: u32, pending: Pending, listed: bool, order: Order, window: Window, slot: u32) {
    var extents = vec4(0u);
    var quad = lane;
    loop {
        let tokens = pending_tokens(pending, listed, quad);
        let places = places_of(order, tokens.keys);
        for (var left = bits_of(slots_of(window, places, tokens) == vec4(slot)); left != 0u; left &= left - 1u) {
            let i = firstTrailingBit(left);
            let token = vec2(places[i], tokens.ids[i]);
            extents = max(extents, vec4(token, ~token));
            let at = atomicAdd(&sh_collected, 1u);
            if at < LANES {
                sh_few[at] = vec4(token, tokens.keys[i], 0u);
            }
        }
        continuing {
            quad += LANES;
            break if quad >= pending_quads(pending, listed);
        }
    }
    if any(extents != vec4(0u)) {
        for (var i = 0u; i < 4u; i++) { // unrolled
            atomicMax(&sh_extents[i], extents[i]);
        }
    }
}

// A wider slot of the whole row seldom holds few tokens, so no pass is spent to see.
const WIDEST_COLLECTED_SHIFT = 13u;

// Leaves what `collect` would for a slot that is full from end to end.
fn presume_crowded(window: Window, slot: u32) {
    let offsets = vec2(slot << window.shift) + vec2(0u, (1u << window.shift) - 1u);
    let ends = window.origin - min(offsets, vec2(window.origin));
    // The first slot and the last also take whatever lies beyond them.
    let highest = select(ends.x, window.places.highest, slot == 0u);
    let lowest = select(max(ends.y, window.places.lowest), window.places.lowest, slot == LANES - 1u);
    let extents = vec4(highest, window.ids.highest, ~lowest, ~window.ids.lowest);
    for (var i = 0u; i < 4u; i++) { // unrolled
        atomicStore(&sh_extents[i], extents[i]);
    }
    atomicStore(&sh_collected, NOWHERE);
}

// The place and id of the collected token in which `rest` falls.
fn cut_among_few(lane: u32, count: u32, order: Order, rest: Wide) -> Rank {
    let mine = sh_few[lane];
    let amount = wide_at(amounts_of(order, mine.zzzz), 0u);
    sh_few[lane] = vec4(mine.xy, amount.low, amount.high);
    workgroupBarrier();
    var before = WIDE_ZERO;
    var ahead = 0u;
    for (var i = 0u; i < select(0u, count, lane < count); i++) {
        let other = sh_few[i];
        let leads = precedes(Rank(other.x, other.y), Rank(mine.x, mine.y));
        before = wide_add(before, wide_if(leads, Wide(other.z, other.w), WIDE_ZERO));
        ahead += u32(leads);
    }
    if lane < count && !wide_less(rest, before) && (wide_less(rest, wide_add(before, amount)) || ahead + 1u == count) {
        atomicStore(&sh_cut[0], mine.x);
        atomicStore(&sh_cut[1], mine.y);
    }
    workgroupBarrier();
    return Rank(atomicLoad(&sh_cut[0]), atomicLoad(&sh_cut[1]));
}

// What the kept tokens must come to.
struct Goal {
    // Of the undecided tokens, if they are listed, and of all the row's.
    rest: Wide,
    whole: Wide,
    // No token that the step could keep lies beyond the undecided ones.
    is_bounded: bool,
}

struct Cut {
    // The list held the cutoff. If not, the row was searched, with nothing taken as sure.
    listed: bool,
    // There was no undecided token to cut at.
    is_empty: bool,
    // The place and id of the last token kept.
    last: Rank,
}

// A first window takes every token, and spreads those between the two ranks.
fn window_between(order: Order, first: Rank, last: Rank) -> Window {
    const ANY = Span(0u, 0xffffffffu);
    if first.key == last.key && first.id < last.id && !order.by_deviation {
        return Window(ANY, ANY, true, first.id, slot_shift(Span(first.id, min(last.id, params.vocab))));
    }
    let ends = places_of(order, vec2(first.key, last.key).xyxy);
    let likely = Span(min(ends.x, ends.y), max(ends.x, ends.y));
    return Window(ANY, ANY, false, likely.highest, slot_shift(likely));
}

const SEARCH_GOES_ON = 0u;
// The bracket did not hold the cutoff.
const SEARCH_MISSED = 1u;
const SEARCH_IS_EMPTY = 2u;

fn find_cut(lane: u32, undecided: Pending, listed_at_first: bool, order: Order, first_window: Window, goal: Goal) -> Cut {
    var listed = listed_at_first;
    var window = first_window;
    var rest = wide_if(listed, goal.rest, goal.whole);
    var may_miss = listed && !goal.is_bounded;
    var collected = 0u;
    loop {
        let running = tally(lane, undecided, listed, order, window);
        if lane == 0u {
            let found = select(SEARCH_IS_EMPTY, SEARCH_GOES_ON, wide_less(WIDE_ZERO, running.total));
            atomicStore(&sh_search, select(found, SEARCH_MISSED, may_miss && !wide_less(rest, running.total)));
        }
        may_miss = false;
        let search = workgroupUniformLoad(&sh_search);
        if search == SEARCH_IS_EMPTY {
            collected = 0u;
            break;
        }
        if search == SEARCH_MISSED {
            listed = false;
            window = Window(window.places, window.ids, false, 0xffffffffu, 25u);
            rest = goal.whole;
            continue;
        }
        let crossing = crossing_of(lane, running, rest);
        rest = crossing.rest;
        if listed || window.by_id || window.shift <= WIDEST_COLLECTED_SHIFT {
            collect(lane, undecided, listed, order, window, crossing.lane);
        } else if lane == 0u {
            presume_crowded(window, crossing.lane);
        }
        collected = workgroupUniformLoad(&sh_collected);
        if collected <= LANES {
            break;
        }
        let places = Span(~atomicLoad(&sh_extents[2]), atomicLoad(&sh_extents[0]));
        window = window_over(places, Span(~atomicLoad(&sh_extents[3]), atomicLoad(&sh_extents[1])));
    }
    return Cut(listed, collected == 0u, cut_among_few(lane, collected, order, rest));
}
