// The draw within the tile that the uniform fell in.
// import row
// import tally
// import weights

const SLOT_QUADS = TILE_QUADS / LANES;

fn kept_weights(row: Row, band: Band, f: Falloff, quad: u32) -> vec4f {
    return weights(f, keys_in_band(band, quad_keys(row, quad), ids_of_quad(quad)));
}

// Returns the token, the same in every invocation. Only a token with weight can be crossed, so
// it is a kept one even if the tile weighs a little less here than its chunks' sums said.
fn draw_in_tile(lane: u32, row: Row, band: Band, f: Falloff, tile: Crossing) -> u32 {
    let first_quad = tile.slot * TILE_QUADS;
    var sum = vec2(0u);
    for (var i = 0u; i < SLOT_QUADS; i++) {
        let quad = first_quad + lane * SLOT_QUADS + i;
        sum = wide_add(sum, wide_sum(wide4_of(kept_weights(row, band, f, quad))));
    }
    tally_set(lane, sum);
    let run = tally_find(lane, LANES, Goal(tile.rest, 0.0));

    let run_quad = first_quad + run.slot * SLOT_QUADS;
    if lane < 4u * SLOT_QUADS {
        tally_set(lane, wide_of(kept_weights(row, band, f, run_quad + lane / 4u)[lane % 4u]));
    }
    return 4u * run_quad + tally_find(lane, 4u * SLOT_QUADS, Goal(run.rest, 0.0)).slot;
}
