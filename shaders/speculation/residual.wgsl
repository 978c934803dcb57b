// Adds up the residual by chunk. A chunk in which the target keeps nothing is not read.
// import shared/scratch_words
// import speculation/urn

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let lead = tasks[id.y].job;
    let acceptance = states[lead].acceptance;
    let urn = urn_at(lead + acceptance.accepted);
    let share = share_of(id.x);
    // A bit for each of the invocation's chunks that must be read.
    var in_reach = 0u;
    for (var ix = select(share.end, share.first, acceptance.ending == ENDING_RESIDUAL); ix < share.end; ix += WEAVE) {
        let reaches = may_reach(scratch[urn.job.area.peaks + ix], ix, urn.kept.band.last);
        in_reach |= u32(reaches) << ((ix - share.first) / WEAVE);
        scratch[residual_at(lead, ix)] = 0u;
        scratch[residual_at(lead, ix) + 1u] = 0u;
    }
    for (; in_reach != 0u; in_reach = without_lowest_bit(in_reach)) {
        let ix = share.first + WEAVE * firstTrailingBit(in_reach);
        var sum = WIDE_ZERO;
        for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
            sum = wide_add(sum, wide_sum(urn_weights(urn, quad_of_chunk(ix, nth))));
        }
        scratch[residual_at(lead, ix)] = sum.low;
        scratch[residual_at(lead, ix) + 1u] = sum.high;
    }
}
