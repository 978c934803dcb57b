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

// A lane waits once for all the loads that it issues together, so it takes four quads of the list at once.
const QUEUE_QUADS = 4u;

struct Sweep {
    quad: u32,
    // That quad of the list, and this lane's next ones as far as they are loaded.
    queue: array<Tokens, QUEUE_QUADS>,
}

fn sweep_from(lane: u32) -> Sweep {
    return Sweep(lane, array<Tokens, QUEUE_QUADS>());
}

fn goes_on(sweep: Sweep, undecided: Undecided) -> bool {
    return 4u * sweep.quad < select(undecided.listed, params.vocab, undecided.listed == NOWHERE);
}

fn next_quad(sweep: ptr<function, Sweep>, undecided: Undecided) -> Tokens {
    let quad = (*sweep).quad;
    (*sweep).quad += LANES;
    if undecided.listed == NOWHERE {
        return within(quad_tokens(undecided.row, quad), undecided.band);
    }
    if quad / LANES % QUEUE_QUADS == 0u {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            let at = 4u * (quad + nth * LANES);
            if at < undecided.listed {
                (*sweep).queue[nth] = Tokens(four_words(undecided.keys + at), four_words(undecided.ids + at));
            }
        }
    }
    let queue = (*sweep).queue;
    (*sweep).queue = array(queue[1], queue[2], queue[3], queue[3]);
    return only(queue[0], ids_of_quad(quad) < vec4(undecided.listed));
}
