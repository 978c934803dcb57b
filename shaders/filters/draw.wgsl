// The draw, by one workgroup: first the run that the uniform falls in, then the token.
//
// Whoever imports this supplies a struct `Urn`, which says what is drawn from, and
// `fn urn_weights(urn: Urn, quad: u32) -> vec4f`. It also fills the tally of the runs' weights.
// import shared/tally
// import shared/tiles

// A run is one block, or as few neighbouring ones as it takes for a tally to have a bin for each
// run. This is the log2 of its blocks.
fn run_shift() -> u32 {
    return shift_into_bins((params.vocab - 1u) / BLOCK_TOKENS);
}

fn run_of_block(block: u32) -> u32 {
    return block >> run_shift();
}

fn runs() -> Tally {
    return Tally(0u, run_of_block((params.vocab - 1u) / BLOCK_TOKENS) + 1u);
}

// Only one lane holds it. None does if the run turns out to weigh nothing, as a residual may.
struct Drawn {
    held: bool,
    token: u32,
    weight: f32,
}

// The runs must weigh something. Only a token with weight is ever taken, so it is a kept one even
// if its run weighs a little less here than the chunks' sums said.
fn draw(lane: u32, urn: Urn, weighed_runs: Tallied, u: f32) -> Drawn {
    let total = weighed_runs.running.total;
    let run = crossed_bin(lane, weighed_runs, within_total(wide_of(u * float_of(total)), total));
    var drawn: Drawn;
    var rest = run.rest;
    var is_found = false;
    for (var nth = 0u; nth < 1u << run_shift(); nth++) {
        let quad = ((run.place << run_shift()) + nth) * BLOCK_QUADS + lane;
        var weights = vec4(0.0);
        var amounts: Wide4;
        if lane < BLOCK_QUADS {
            weights = urn_weights(urn, quad);
            amounts = wide4_of(weights);
        }
        let running = running_sum(lane, wide_total(amounts));
        // A block's last token stands in until a later block has one.
        if !is_found && !wide_is_zero(running.total) {
            let goal = within_total(rest, running.total);
            let place = crossing_among(amounts, running, goal).place;
            drawn = Drawn(crosses(running, goal), 4u * quad + place, weights[place]);
            is_found = wide_less(rest, running.total);
            rest = wide_sub(rest, running.total);
        }
    }
    return drawn;
}
