// A lane's way through the tokens among which an action's cutoff lies, a quad at a time.
// import shared/scratch_quads
// import source/row

// Where `gather` lists them.
struct Listing {
    keys: u32,
    ids: u32,
    // This lane's first quad, which is all that it takes of most lists. Every sweep starts with it.
    first: Tokens,
}

fn listed_quad(listing: Listing, quad: u32) -> Tokens {
    return Tokens(four_words(listing.keys + 4u * quad), four_words(listing.ids + 4u * quad));
}

fn open_listing(lane: u32, area: Area, count: u32) -> Listing {
    var listing = Listing(area.list_keys, area.list_ids, Tokens());
    if !GUIDES && 4u * lane < min(count, area.list_ids - area.list_keys) {
        listing.first = listed_quad(listing, lane);
    }
    return listing;
}

struct Undecided {
    // How many are listed. If this is NOWHERE, they are the row's tokens in `band`.
    listed: u32,
    listing: Listing,
    row: Row,
    band: Band,
}

struct Sweep {
    quad: u32,
    // That quad of the list. It is loaded a turn ahead, so that the lane has work while it comes.
    ahead: Tokens,
}

fn start_sweep(lane: u32, undecided: Undecided) -> Sweep {
    var sweep = Sweep(lane, undecided.listing.first);
    // Guidance leaves no registers to keep it in.
    if GUIDES && undecided.listed != NOWHERE && goes_on(sweep, undecided) {
        sweep.ahead = listed_quad(undecided.listing, lane);
    }
    return sweep;
}

fn goes_on(sweep: Sweep, undecided: Undecided) -> bool {
    return 4u * sweep.quad < select(undecided.listed, params.vocab, undecided.listed == NOWHERE);
}

fn next_quad(sweep: ptr<function, Sweep>, undecided: Undecided) -> Tokens {
    let quad = (*sweep).quad;
    var tokens = only((*sweep).ahead, ids_of_quad(quad) < vec4(undecided.listed));
    (*sweep).quad += LANES;
    if undecided.listed == NOWHERE {
        tokens = within(quad_tokens(undecided.row, quad), undecided.band);
    } else if goes_on(*sweep, undecided) {
        (*sweep).ahead = listed_quad(undecided.listing, (*sweep).quad);
    }
    return tokens;
}
