// `min_tokens` bans the stop tokens, unless the mask allows nothing else.
// import edits/overlay

var<workgroup> sh_allowed: atomic<u32>;

// `allowed` is this lane's count from `lay_mask`, and `sh_allowed` must be zero.
fn ban_stop_tokens(lane: u32, job: Job, too_early: bool, allowed: u32) {
    // A bit for each turn in which this lane banned a token that was allowed.
    var banned = 0u;
    for (var i = lane; too_early && i < job.stops.early_bans; i += EDIT_LANES) {
        let token = words[job.stops.tokens.at + i];
        let was = atomicAnd(&cells[allowed_word_at(job, token / 4u)], ~bit_of(token));
        banned |= u32(has(was, bit_of(token))) << (i / EDIT_LANES);
    }
    atomicAdd(&sh_allowed, allowed - countOneBits(banned));
    storageBarrier();
    workgroupBarrier();
    for (var left = select(0u, banned, atomicLoad(&sh_allowed) == 0u); left != 0u; left = without_lowest_bit(left)) {
        let token = words[job.stops.tokens.at + lane + EDIT_LANES * firstTrailingBit(left)];
        atomicOr(&cells[allowed_word_at(job, token / 4u)], bit_of(token));
    }
    storageBarrier();
}
