// The runs' weights for a second draw, from what `filters/reweigh` left.
// import filters/draw
// import shared/scratch_quads

const TALLIES = 1u;

fn reweighed_runs(lane: u32, at: u32, chunks: u32) -> Tallied {
    clear_tally(lane, runs());
    workgroupBarrier();
    for (var chunk = 2u * lane; chunk < chunks; chunk += 2u * LANES) {
        let two = four_words(at + 2u * chunk);
        if any(two != vec4(0u)) {
            add_to_bin(runs(), run_of_block(chunk / WEAVE), wide_add(Wide(two.x, two.y), Wide(two.z, two.w)));
        }
    }
    return sum_up_tally(lane, runs());
}
