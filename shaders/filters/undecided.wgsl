// A lane's way through the tokens among which an action's cutoff lies, a quad at a time.
// import shared/scratch_quads
// import source/row

struct Undecided {
    // How many are in `gather`'s list. If this is NOWHERE, they are the row's tokens in `band`.
    listed: u32,
    keys: u32,
    ids: u32,
    row: Row,
    band: Band,
}

struct Sweep {
    quad: u32,
    // That quad of the list. It is loaded a turn ahead, so that the lane has work while it comes.
    ahead: Tokens,
}

fn sweep_from(quad: u32, undecided: Undecided) -> Sweep {
    var sweep = Sweep(quad, Tokens());
    if (undecided.listed != NOWHERE) & (4u * quad < undecided.listed) {
        sweep.ahead = Tokens(four_words(undecided.keys + 4u * quad), four_words(undecided.ids + 4u * quad));
    }
    return sweep;
}

fn goes_on(sweep: Sweep, undecided: Undecided) -> bool {
    return 4u * sweep.quad < select(undecided.listed, params.vocab, undecided.listed == NOWHERE);
}

fn next_quad(sweep: ptr<function, Sweep>, undecided: Undecided) -> Tokens {
    let quad = (*sweep).quad;
    var tokens = only((*sweep).ahead, ids_of_quad(quad) < vec4(undecided.listed));
    *sweep = sweep_from(quad + LANES, undecided);
    if undecided.listed == NOWHERE {
        tokens = within(quad_tokens(undecided.row, quad), undecided.band);
    }
    return tokens;
}
