// The draw within the tile that the uniform fell in.
// import rounds
// import row
// import tally

const RUN_QUADS = TILE_QUADS / LANES;

struct Drawn {
    // Only one invocation holds the token.
    held: bool,
    token: u32,
    weight: f32,
}

fn kept_weights(row: Row, band: Band, f: Falloff, quad: u32) -> vec4f {
    return weights(f, keys_in_round(band, quad_keys(row, quad), ids_of_quad(quad)));
}

// Each invocation weighs a run of neighbouring tokens, and the one whose run is crossed walks it.
// Only a token with weight is ever taken, so it is a kept one even if the tile weighs a little
// less here than its chunks' sums said.
fn draw_in_tile(lane: u32, row: Row, band: Band, f: Falloff, tile: Crossing) -> Drawn {
    let first_quad = tile.slot * TILE_QUADS + lane * RUN_QUADS;
    var sum = vec2(0u);
    for (var quad = first_quad; quad < first_quad + RUN_QUADS; quad++) {
        sum = wide_add(sum, wide_sum(wide4_of(kept_weights(row, band, f, quad))));
    }
    tally_set(lane, sum);
    let run = tally_find(lane, LANES, amount_goal(tile.rest));

    var drawn = Drawn(lane == run.slot, 0u, 0.0);
    var before = vec2(0u);
    for (var quad = first_quad; drawn.held && quad < first_quad + RUN_QUADS && !wide_less(run.rest, before); quad++) {
        let w = kept_weights(row, band, f, quad);
        for (var i = 0u; i < 4u; i++) {
            let amount = wide_of(w[i]);
            if any(amount != vec2(0u)) && !wide_less(run.rest, before) {
                drawn = Drawn(true, 4u * quad + i, w[i]);
            }
            before = wide_add(before, amount);
        }
    }
    return drawn;
}
