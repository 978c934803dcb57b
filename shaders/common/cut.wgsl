// The exact cutoff among a round's undecided tokens, by one workgroup.
// import rounds
// import row
// import tally

// Where the undecided tokens are read from: the list that `gather` made or, if they did not fit
// in it, quads of the row.
struct Pending {
    listed: bool,
    // Quads of the list or of the row.
    begin: u32,
    end: u32,
    count: u32,
}

struct Tokens {
    keys: vec4u,
    ids: vec4u,
}

fn pending_tokens(row: Row, state: State, pending: Pending, quad: u32) -> Tokens {
    let places = ids_of_quad(quad);
    if pending.listed {
        let at = row.area + params.list_at + places;
        let a = vec4(scratch[at.x], scratch[at.y]);
        let b = vec4(scratch[at.z], scratch[at.w]);
        return Tokens(select(vec4(KEY_NONE), vec4(a.xz, b.xz), places < vec4(pending.count)), vec4(a.yw, b.yw));
    }
    let keys = keys_in_band(state.band, quad_keys(row, quad), places);
    return Tokens(select(vec4(KEY_NONE), keys, each_undecided(state, keys)), places);
}

const BY_KEY = 0u;
const BY_DEVIATION = 1u;
// Among the tokens that hold one key.
const BY_ID = 2u;

// The places, in one of the orders above, among which the cutoff is known to lie.
struct Search {
    order: u32,
    lowest: u32,
    highest: u32,
    tied_key: u32,
}

fn deviation_bits(d: vec4f, mean: f32) -> vec4u {
    return bitcast<vec4u>(abs(d - mean));
}

// Divides the search's range by up to 256. `needed` is how much measure of the range lies
// before the cutoff.
fn narrow(lane: u32, job: Job, state: State, pending: Pending, search: Search, needed: ptr<function, vec2u>) -> Search {
    let span = search.highest - search.lowest;
    let shift = max(firstLeadingBit(span), 7u) - 7u;
    let f = falloff(state.top, job.filter_scale);
    let by_mass = has(current_step(state.steps), STEPS_BY_MASS);
    tally_clear(lane);
    for (var quad = pending.begin + lane; quad < pending.end; quad += LANES) {
        let tokens = pending_tokens(row_of(job), state, pending, quad);
        let d = distances(f, tokens.keys);
        var places = select(~tokens.keys, deviation_bits(d, state.mean), search.order == BY_DEVIATION);
        var wanted = tokens.keys != vec4(KEY_NONE);
        if search.order == BY_ID {
            places = tokens.ids;
            wanted = tokens.keys == vec4(search.tied_key);
        }
        wanted &= each_between(places, vec2(search.lowest, search.highest));
        let slots = (places - search.lowest) >> vec4(shift);
        tally_each(wanted, slots, measures(by_mass, d, tokens.keys));
    }
    let crossing = tally_find(lane, (span >> shift) + 1u, Goal(*needed, 0.0));
    *needed = crossing.rest;
    let lowest = search.lowest + (min(crossing.slot, span >> shift) << shift);
    let highest = lowest + min((1u << shift) - 1u, search.highest - lowest);
    return Search(search.order, lowest, highest, search.tied_key);
}

struct Cut {
    // The last token kept, or for typical-p the bits of its deviation.
    at: vec2u,
    // The undecided tokens that are still to be judged against it. Those before are all kept.
    pending: Pending,
}

// `found` is (undecided tokens, their lowest key, their highest key).
fn find_cut(lane: u32, job: Job, state: State, this_step: u32, found: vec3u) -> Cut {
    let listed = found.x <= params.list_capacity;
    let one_key = found.y == found.z;
    var pending = Pending(listed, 0u, (select(params.vocab, found.x, listed) + 3u) / 4u, found.x);
    var search = Search(BY_KEY, ~found.z, ~found.y, KEY_NONE);
    let typical = BANDS && this_step == STEP_TYPICAL;
    let all_ties = typical || (this_step == STEP_TOP_K && has(job.flags, FLAG_KEEP_TIES));
    if typical {
        search = Search(BY_DEVIATION, 0u, select(bitcast<u32>(FAR), 0u, one_key), KEY_NONE);
    }
    let f = falloff(state.top, job.filter_scale);
    var needed = state.needed;
    var ids = vec2(0u, params.vocab - 1u);

    if !listed && one_key && !typical {
        // Ties fall in id order, so the chunks' counts of them lead to the one tile to read.
        let each = measures(has(this_step, STEPS_BY_MASS), distances(f, vec4(found.y)), vec4(found.y));
        tally_clear(lane);
        for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
            let ties = sum_of_chunk(job.area, chunk).extra / 128u;
            tally_add(chunk / TILE_CHUNKS, wide_times(vec2(each.low.x, each.high.x), ties));
        }
        let tile = tally_find(lane, params.chunks / TILE_CHUNKS, Goal(select(needed, WIDE_MAX, all_ties), 0.0));
        pending.begin = tile.slot * TILE_QUADS;
        pending.end = pending.begin + TILE_QUADS;
        ids = vec2(4u * pending.begin, 4u * pending.end - 1u);
        needed = tile.rest;
    }

    loop {
        if search.lowest == search.highest {
            if search.order == BY_ID || all_ties {
                break;
            }
            search = Search(BY_ID, ids.x, ids.y, ~search.lowest);
        }
        search = narrow(lane, job, state, pending, search, &needed);
    }

    if typical {
        let only = deviation_bits(distances(f, vec4(found.y)), state.mean).x;
        return Cut(vec2(select(search.lowest, only, one_key), 0u), pending);
    }
    return Cut(select(vec2(search.tied_key, search.lowest), vec2(~search.lowest, LAST_ID), all_ties), pending);
}
