// DRY and the n-gram ban, from the verdict that `matches` left on each token of the past.
// import edits/overlay
// import edits/past
// import shared/arithmetic

fn verdict_at(job: Job, back: u32) -> u32 {
    return atomicLoad(&cells[job.area + params.repeats_at + back]);
}

fn mark_repeats(lane: u32, job: Job, history: History) {
    for (var back = lane; back < shifts_of(job, history); back += EDIT_LANES) {
        let verdict = verdict_at(job, back);
        if verdict != 0u {
            let token = past_token(job, history, past_length(job, history) - 1u - back);
            if has(verdict, MATCH_BANS) {
                ban(job, token);
            } else {
                mark(job, token);
            }
        }
    }
}

// A token's tally is its greatest verdict: one more than its place in the table of penalties.
fn tally_repeats(lane: u32, job: Job, history: History) {
    for (var back = lane; back < shifts_of(job, history); back += EDIT_LANES) {
        let verdict = verdict_at(job, back);
        if verdict != 0u && !has(verdict, MATCH_BANS) {
            let token = past_token(job, history, past_length(job, history) - 1u - back);
            if token < params.vocab {
                atomicMax(&cells[params.dry_tallies_at + cell_of(job, token)], verdict);
            }
        }
    }
}

fn apply_dry(job: Job, cell: u32) {
    let tally = atomicLoad(&cells[params.dry_tallies_at + cell]);
    if tally != 0u {
        let key = patched_key(cell);
        let penalty = words[job.repeats.dry_penalties.at + tally - 1u];
        replace_logit(cell, key, select(plus(bits_of_key(key), penalty), BITS_MAX | SIGN_BIT, penalty == BITS_NEG_INF));
    }
}
