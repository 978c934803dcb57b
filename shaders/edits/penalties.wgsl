// The repetition, frequency and presence penalties.
// import edits/overlay
// import edits/past
// import shared/arithmetic

// A token's occurrences are its count in the output, and this flag.
const IN_PROMPT = 1u << 31u;

fn first_penalized(job: Job, history: History) -> u32 {
    return past_length(job, history) - min(past_length(job, history), job.penalties.window);
}

fn mark_penalized(lane: u32, job: Job, history: History) {
    let end = past_length(job, history);
    for (var position = first_penalized(job, history) + lane; position < end; position += EDIT_LANES) {
        mark(job, past_token(job, history, position));
    }
}

fn count_penalized(lane: u32, job: Job, history: History) {
    let end = past_length(job, history);
    for (var position = first_penalized(job, history) + lane; position < end; position += EDIT_LANES) {
        let token = past_token(job, history, position);
        if token < params.vocab {
            let occurrences = &cells[job.area.occurrences + cell_of(job, token)];
            if position < history.prompt_length {
                atomicOr(occurrences, IN_PROMPT);
            } else {
                atomicAdd(occurrences, 1u);
            }
        }
    }
}

fn penalized(penalties: Penalties, bits: u32, count: u32) -> u32 {
    var logit = bits;
    if penalties.repetition.mantissa != 1.0 || penalties.repetition.exponent != 0 {
        logit = select(divided(logit, penalties.repetition), scaled(logit, penalties.repetition), has(logit, SIGN_BIT));
    }
    if count != 0u {
        logit = plus(logit, times(bitcast<u32>(-penalties.frequency), bitcast<u32>(f32(count))));
        logit = plus(logit, bitcast<u32>(-penalties.presence));
    }
    return logit;
}

fn apply_penalties(job: Job, cell: u32) {
    let occurrences = atomicLoad(&cells[job.area.occurrences + cell]);
    if occurrences != 0u {
        let key = patched_key(job, cell);
        replace_logit(job, cell, key, penalized(job.penalties, bits_of_key(key), occurrences & ~IN_PROMPT));
    }
}
