// The exact cutoff among a round's undecided tokens, by one workgroup.
//
// It narrows a search by tallying the tokens in one order after another. The last order is by
// tile, over all that is kept, which is where the draw begins. They share one loop because
// software drivers take time quadratic in a kernel's length to compile it.
// import rounds
// import row
// import survey
// import tally

// More ties than the list holds: their counts by tile lead to the one tile that must be read.
const BY_TIED_TILE = 0u;
const BY_KEY = 1u;
const BY_DEVIATION = 2u;
// Among the tokens that hold one key.
const BY_ID = 3u;
const BY_TILE = 4u;

// Neighbouring chunks that one invocation adds up before it touches the tally.
const CHUNKS_AT_ONCE = 4u;

// It is the same in every invocation, and may steer barriers.
struct Search {
    order: u32,
    // The places in that order among which the cutoff lies.
    lowest: u32,
    highest: u32,
    // The last token kept, as far as it is known. For typical-p, the bits of its deviation.
    cut: vec2u,
    // The undecided tokens: how many, and the quads of `gather`'s list or of the row to find them in.
    pending: u32,
    listed: bool,
    begin: u32,
    end: u32,
}

struct Tokens {
    keys: vec4u,
    ids: vec4u,
}

fn pending_tokens(row: Row, state: State, search: Search, quad: u32) -> Tokens {
    let places = ids_of_quad(quad);
    if search.listed {
        let at = row.area + params.list_at + places;
        let a = vec4(scratch[at.x], scratch[at.y]);
        let b = vec4(scratch[at.z], scratch[at.w]);
        return Tokens(select(vec4(KEY_NONE), vec4(a.xz, b.xz), places < vec4(search.pending)), vec4(a.yw, b.yw));
    }
    let keys = keys_in_round(state.band, quad_keys(row, quad), places);
    return Tokens(select(vec4(KEY_NONE), keys, each_undecided(state, keys)), places);
}

fn deviation_bits(d: vec4f, mean: f32) -> vec4u {
    return bitcast<vec4u>(abs(d - mean));
}

// What tokens at these distances add to the tally: their weights, or one each.
fn measures(by_mass: bool, d: vec4f) -> Wide4 {
    let mass = wide4_of(weights_at(d));
    return Wide4(select(vec4(1u), mass.low, by_mass), select(vec4(0u), mass.high, by_mass));
}

fn measure(by_mass: bool, d: f32) -> vec2u {
    let amounts = measures(by_mass, vec4(d));
    return vec2(amounts.low.x, amounts.high.x);
}

// What one invocation has seen of the kept tokens, besides their weight.
struct Seen {
    count: u32,
    moment: vec2u,
}

fn tally_tokens(lane: u32, row: Row, state: State, search: Search, shift: u32, f: Falloff, by_mass: bool) -> Seen {
    var seen: Seen;
    for (var quad = search.begin + lane; quad < search.end; quad += LANES) {
        let tokens = pending_tokens(row, state, search, quad);
        let d = distances(f, tokens.keys);
        var places = tokens.ids;
        var wanted = tokens.keys != vec4(KEY_NONE);
        if search.order == BY_KEY {
            places = ~tokens.keys;
        } else if BANDS && search.order == BY_DEVIATION {
            places = deviation_bits(d, state.mean);
        } else if search.order == BY_ID {
            wanted = tokens.keys == vec4(search.cut.x);
        } else {
            wanted = each_reaches(tokens.keys, tokens.ids, search.cut);
        }
        wanted &= each_between(places, vec2(search.lowest, search.highest));
        // No inner loop: over the largest rows it would pass lavapipe's cap on iterations.
        let slots = (places - search.lowest) >> vec4(shift);
        let amounts = measures(by_mass, d);
        if wanted.x { tally_add(slots.x, vec2(amounts.low.x, amounts.high.x)); }
        if wanted.y { tally_add(slots.y, vec2(amounts.low.y, amounts.high.y)); }
        if wanted.z { tally_add(slots.z, vec2(amounts.low.z, amounts.high.z)); }
        if wanted.w { tally_add(slots.w, vec2(amounts.low.w, amounts.high.w)); }
        seen.count += sum_of(vec4u(wanted));
        if BANDS {
            seen.moment = wide_add(seen.moment, wide_sum(wide4_of(select(vec4(0.0), weights_at(d) * d, wanted))));
        }
    }
    return seen;
}

// Tallies by tile what the chunks' sums hold, and the ties of the tiles before `search.begin`.
// BY_TIED_TILE tallies all the ties and nothing else.
fn tally_chunks(lane: u32, area: u32, top: u32, search: Search, f: Falloff, by_mass: bool) -> Seen {
    let tied_distance = distance_of(f, search.cut.x);
    var seen: Seen;
    for (var first = lane * CHUNKS_AT_ONCE; first < params.chunks; first += LANES * CHUNKS_AT_ONCE) {
        var mass = vec2(0u);
        var ties = 0u;
        for (var chunk = first; chunk < first + CHUNKS_AT_ONCE; chunk++) {
            let sum = sum_of_chunk(area, chunk);
            let peak = peak_of(area, chunk).x;
            let weight = chunk_mass(weight_of(f, peak), sum);
            mass = wide_add(mass, wide_of(weight));
            seen.count += chunk_count(top, peak, sum);
            ties += sum.extra;
            if BANDS {
                let moment = chunk_moment(area, chunk, distance_of(f, peak), weight_of(f, peak), weight);
                seen.moment = wide_add(seen.moment, moment);
            }
        }
        let tile = first / TILE_CHUNKS;
        if CUTS && (search.order == BY_TIED_TILE || tile < search.begin / TILE_QUADS) {
            let tied_mass = wide_times(measure(by_mass, tied_distance), ties);
            mass = wide_add(select(vec2(0u), mass, search.order == BY_TILE), tied_mass);
            seen.count += ties;
            seen.moment = wide_add(seen.moment, wide_times(wide_of(weight_of(f, search.cut.x) * tied_distance), ties));
        }
        tally_add(tile, mass);
    }
    return seen;
}

fn with_range(search: Search, order: u32, lowest: u32, highest: u32) -> Search {
    return Search(order, lowest, highest, search.cut, search.pending, search.listed, search.begin, search.end);
}

fn by_tile(search: Search) -> Search {
    return with_range(search, BY_TILE, 0u, SLOTS * TILE_TOKENS - 1u);
}

// `found` is (undecided tokens, their lowest key, their highest key).
fn first_search(this_step: u32, found: vec3u) -> Search {
    let listed = found.x <= params.list_capacity;
    let quads = (select(params.vocab, found.x, listed) + 3u) / 4u;
    let search = Search(BY_KEY, ~found.z, ~found.y, vec2(found.y, LAST_ID), found.x, listed, 0u, quads);
    if found.x == 0u {
        return by_tile(search);
    }
    if BANDS && this_step == STEP_TYPICAL {
        return with_range(search, BY_DEVIATION, 0u, bitcast<u32>(FAR));
    }
    if !listed && found.y == found.z {
        return with_range(search, BY_TIED_TILE, 0u, SLOTS * TILE_TOKENS - 1u);
    }
    return search;
}

// The search within the slot that the goal fell in. `ends_slot` says that it fell in its last token.
fn next_search(old: Search, slot: u32, shift: u32, ends_slot: bool, keeps_ties: bool) -> Search {
    var search = old;
    search.lowest += min(slot, (old.highest - old.lowest) >> shift) << shift;
    search.highest = search.lowest + min((1u << shift) - 1u, old.highest - search.lowest);
    if old.order == BY_TIED_TILE {
        search.order = BY_ID;
        search.begin = search.lowest / 4u;
        search.end = search.begin + TILE_QUADS;
    } else if old.order == BY_ID {
        search.cut.y = search.highest;
        if shift == 0u || ends_slot {
            return by_tile(search);
        }
    } else if shift == 0u {
        search.cut.x = select(search.lowest, ~search.lowest, old.order == BY_KEY);
        if old.order == BY_DEVIATION || keeps_ties {
            return by_tile(search);
        }
        return with_range(search, BY_ID, 0u, params.vocab - 1u);
    }
    return search;
}

struct Cut {
    last: vec2u,
    // Where the job's uniform falls among the tiles, and the weight of all that is kept.
    tile: Crossing,
}

// Also leaves the kept tokens' count and moment in the totals. Typical-p and XTC get only `last`.
fn find_cut(lane: u32, job: Job, state: State, steps: u32, found: vec3u) -> Cut {
    let this_step = current_step(steps);
    let keeps_ties = this_step == STEP_TOP_K && has(job.flags, FLAG_KEEP_TIES);
    // These leave the weighing to the round after them, and XTC needs its last token's very id.
    let lowers_start = BANDS && has(this_step, STEP_TYPICAL | STEP_XTC);
    var search = first_search(this_step, found);
    var needed = select(state.needed, WIDE_MAX, keeps_ties && search.order == BY_TIED_TILE);
    var crossing: Crossing;
    loop {
        let is_last = !CUTS || search.order == BY_TILE;
        if is_last && lowers_start {
            break;
        }
        var f = falloff(state.top, job.filter_scale);
        var goal = Goal(needed, 0.0, measure(has(this_step, STEPS_BY_MASS), distance_of(f, search.cut.x)));
        if is_last {
            f = falloff(state.top, round_scale(job, steps));
            goal = share_goal(job.u);
        }
        let by_mass = is_last || has(this_step, STEPS_BY_MASS);
        let span = search.highest - search.lowest;
        let shift = firstLeadingBit(span | 255u) - 7u;

        tally_clear(lane);
        var seen: Seen;
        if is_last || search.order == BY_TIED_TILE {
            seen = tally_chunks(lane, job.area, state.top, search, f, by_mass);
        }
        if CUTS && search.order != BY_TIED_TILE {
            let more = tally_tokens(lane, row_of(job), state, search, shift, f, by_mass);
            seen = Seen(seen.count + more.count, wide_add(seen.moment, more.moment));
        }
        if is_last {
            atomicAdd(&sh_totals[TOTAL_COUNT], seen.count);
            if BANDS {
                add_wide_total(TOTAL_MOMENT, seen.moment);
            }
        }
        let used = select((span >> shift) + 1u, params.chunks / TILE_CHUNKS, is_last);
        crossing = tally_find(lane, used, goal);
        if is_last {
            break;
        }
        needed = crossing.rest;
        search = next_search(search, crossing.slot, shift, crossing.ends_slot && !lowers_start, keeps_ties);
    }
    return Cut(search.cut, crossing);
}
