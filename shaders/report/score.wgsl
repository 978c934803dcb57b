// Stands in for `scan` when a batch has scores and neither edits nor weighs. A scored token may lie
// anywhere in the row's order, so the tokens before each job's first are counted in the same read.
// import filters/gates
// import filters/summaries
// import report/scored

// NOWHERE if the quick way cannot count them.
fn quick_count(held: Held, ix: u32, token: Rank, gates: Gates) -> u32 {
    let is_tame = suits(slope_of(UNIT_SCALE), held.peak) & gates.usable & !gates.bottomless;
    var count = NOWHERE;
    // In its own block the token would count itself.
    if is_tame & (ix / WEAVE != token.id / BLOCK_TOKENS) & (held.split.whole == CHUNK_QUADS) {
        // A GPU adds three integers at once, so the ones are added as bits. Each puts 127 into
        // the exponent's byte, and 127 * 127 is 1 in a byte.
        var ones = 0u;
        for (var nth = 0u; nth < 16u; nth++) { // unrolled
            ones += sum_of(bitcast<vec4u>(passes(gate_in(gates, ix), quick_values(held.quads[nth], 0u))));
        }
        count = ((ones >> 23u) * 127u) & 0xffu;
    }
    return count;
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = start_job(id);
    var token = FIRST_RANK;
    if job.scores.count != 0u {
        token = raw_rank_of(job, scored_token(job, 0u));
    }
    let gates = gates_at(token);
    let share = share_of(id.x);
    var ix = share.first;
    // This is a `for`. A software driver would take a turn of that even in lanes that have no chunk.
    if ix < share.end {
        loop {
            let held = scan_chunk(job, Wanted(), ix);
            if job.scores.count != 0u {
                scratch[job.area.raw_counts + ix] = quick_count(held, ix, token, gates);
            }
            continuing {
                ix += WEAVE;
                break if ix >= share.end;
            }
        }
    }
}
