// DRY and the n-gram ban, from the verdicts that `matches` left on tokens of the past.
// import edits/amounts
// import edits/overlay
// import edits/past

struct Repeat {
    token: u32,
    verdict: u32,
}

fn judged_in(job: Job, span: u32) -> u32 {
    return atomicLoad(&cells[job.area.spans + span]);
}

fn repeat_at(job: Job, history: History, back: u32) -> Repeat {
    let token = past_token(job, history, past_length(job, history) - 1u - back);
    return Repeat(token, atomicLoad(&cells[job.area.repeats + back]));
}

fn mark_repeats(lane: u32, job: Job, history: History) {
    let shifts = shifts_of(job, history);
    for (var ix = lane; ix * span_of(shifts) < shifts; ix += EDIT_LANES) {
        for (var rest = judged_in(job, ix); rest != 0u; rest = without_lowest_bit(rest)) {
            let repeat = repeat_at(job, history, ix * span_of(shifts) + firstTrailingBit(rest));
            if has(repeat.verdict, MATCH_BANS) {
                ban(job, repeat.token);
            } else {
                mark(job, repeat.token);
            }
        }
    }
}

// A token's verdict is its greatest verdict: one more than its place in the table of penalties.
fn note_repeats(lane: u32, job: Job, history: History) {
    let shifts = shifts_of(job, history);
    for (var ix = lane; ix * span_of(shifts) < shifts; ix += EDIT_LANES) {
        for (var rest = judged_in(job, ix); rest != 0u; rest = without_lowest_bit(rest)) {
            let repeat = repeat_at(job, history, ix * span_of(shifts) + firstTrailingBit(rest));
            if !has(repeat.verdict, MATCH_BANS) && repeat.token < params.vocab {
                atomicMax(&cells[job.area.dry_verdicts + cell_of(job, repeat.token)], repeat.verdict);
            }
        }
    }
}

fn apply_dry(job: Job, cell: u32) {
    let verdict = atomicLoad(&cells[job.area.dry_verdicts + cell]);
    if verdict != 0u {
        let key = patched_key(job, cell);
        replace_logit(job, cell, key, under_dry(job, bits_of_key(key), verdict));
    }
}
