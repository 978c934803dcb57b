// The exact cutoff among an action's undecided tokens, by one workgroup.
//
// 1. One sweep tallies the tokens in the action's order, which shows the bin that the goal falls in.
// 2. A second keeps the tokens of the earlier bins, and collects that bin's as contenders.
// 3. If the contenders are few, they settle it. If not, it starts again on them alone.
//
// If the tally shows that the bracket missed, it starts again on the whole band.
// import cut/contenders
// import cut/undecided

const CUT_TALLY = Tally(1u, TALLY_BINS);

// How far the search has come.
struct Search {
    undecided: Undecided,
    window: Window,
    // The cutoff is the token at which the window's amounts first exceed this.
    goal: Wide,
    // No token that the action could keep lies beyond the window.
    is_bounded: bool,
}

fn tally_window(lane: u32, search: Search, order: Order) {
    var sweep = start_sweep(lane, search.undecided);
    while goes_on(sweep, search.undecided) {
        let placed = placed_by(order, next_quad(&sweep, search.undecided));
        let bins = bins_in(search.window, placed);
        let amounts = select(vec4(0.0), amounts_of(order, placed.distances), bins != vec4(NOWHERE));
        add_to_bins(CUT_TALLY, bins, wide4_of(amounts));
    }
}

// Their weights go to their runs, for the draw, and their count and moment to `kept`.
fn keep(placed: Placed, is_kept: vec4<bool>, order: Order, kept: ptr<function, Weighed>) {
    let weights = select(vec4(0.0), exp2(-placed.distances), is_kept);
    add_to_bins(runs(), (placed.ids / BLOCK_TOKENS) >> vec4(run_shift()), wide4_of(weights));
    (*kept).count += sum_of(vec4u(is_kept));
    if order.with_moments {
        (*kept).moment = wide_add((*kept).moment, wide_sum(weights * placed.distances));
    }
}

// Keeps the tokens of the bins before `crossed`, and collects that bin's.
fn sift_window(lane: u32, search: Search, order: Order, crossed: u32, kept: ptr<function, Weighed>) {
    var extents = vec4(0u);
    var sweep = start_sweep(lane, search.undecided);
    while goes_on(sweep, search.undecided) {
        let placed = placed_by(order, next_quad(&sweep, search.undecided));
        let bins = bins_in(search.window, placed);
        keep(placed, bins < vec4(crossed), order, kept);
        if any(bins == vec4(crossed)) {
            collect(placed, bins == vec4(crossed), &extents);
        }
    }
    share_extents(extents);
}

// Nothing is sure any more, and every token of the band is undecided.
fn start_over(lane: u32, search: ptr<function, Search>, order: Order, kept: ptr<function, Weighed>) {
    (*search).undecided.listed = NOWHERE;
    (*search).window = first_window(order, FIRST_RANK, WHOLE_ROW.last);
    *kept = Weighed();
    clear_tally(lane, runs());
}

// Returns whether there is a cutoff, which `cutoff` gives after the next barrier. If there is none,
// every token is kept. `kept` comes as this lane's share of the sure tokens, which are in their runs
// already, and is left as its share of all that are kept, but for the mass: the runs have that.
fn find_cutoff(lane: u32, from_search: Search, order: Order, kept: ptr<function, Weighed>) -> bool {
    var search = from_search;
    let sure = wide_if(order.by_mass, (*kept).mass, wide_of(f32((*kept).count)));
    if !wide_is_zero(sure) {
        add_to_bin(CUT_TALLY, SURE_BIN, sure);
    }
    var contenders = 0u;
    loop {
        tally_window(lane, search, order);
        let tallied = sum_up_tally(lane, CUT_TALLY);
        clear_contenders(lane);
        let crossing = crossed_bin(lane, tallied, search.goal);

        // The bracket missed if the sure tokens are too many already, or all together too few.
        let has_missed = crossing.place == SURE_BIN || (crossing.place == TALLY_BINS && !search.is_bounded);
        if !has_missed {
            sift_window(lane, search, order, crossing.place, kept);
            search.goal = crossing.rest;
        } else if lane == 0u {
            // This keeps every lane in the loop.
            atomicStore(&sh_collected, NOWHERE);
        }
        contenders = workgroupUniformLoad(&sh_collected);
        if contenders <= FRONT_LANES {
            break;
        }

        if has_missed {
            start_over(lane, &search, order, kept);
        } else {
            search.window = window_of_contenders();
        }
        search.is_bounded = true;
        clear_tally(lane, CUT_TALLY);
        workgroupBarrier();
    }
    settle_contenders(lane, contenders, order, search.goal, kept);
    return contenders != 0u;
}
