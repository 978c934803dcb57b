// The draw, by one workgroup: first the run that the uniform falls in, then the token.
// The kernel says what is drawn from, with a struct `Urn` and a function `urn_weights`.
// import filters/survey
// import shared/prefix

// Only one lane holds it. None does if the run turns out to weigh nothing, as a residual may.
struct Drawn {
    held: bool,
    token: u32,
    weight: f32,
}

// `runs` is the running sum of the runs' weights. Only a token with weight is ever taken, so it is
// a kept one even if its run weighs a little less here than the chunks' sums said.
fn draw(lane: u32, urn: Urn, runs: Running, u: f32) -> Drawn {
    let run = crossing_of(lane, runs, wide_of(u * float_of(runs.total)));
    let quads = 1u << (run_shift() - 9u);
    let first = (run.lane * LANES + lane) * quads;
    var own = WIDE_ZERO;
    var quad = first;
    loop {
        own = wide_add(own, wide_sum(urn_weights(urn, quad)));
        continuing {
            quad++;
            break if quad == first + quads;
        }
    }
    let crossing = crossing_of(lane, running_sum(lane, own), run.rest);

    // The lanes take a token each of the one lane's quads.
    let weight = select(0.0, urn_weights(urn, (run.lane * LANES + crossing.lane) * quads + lane / 4u)[lane % 4u], lane < 4u * quads);
    let last = crossing_of(lane, running_sum(lane, wide_of(weight)), crossing.rest);
    return Drawn(lane == last.lane && weight > 0.0, 4u * (run.lane * LANES + crossing.lane) * quads + lane, weight);
}
