// The repetition, frequency and presence penalties.
// import edits/amounts
// import edits/overlay
// import edits/past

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
            let is_output = position >= history.prompt_length;
            if is_output || !has(job.penalties.ways, PENALTY_SKIPS_PROMPT) {
                atomicOr(occurrences, IS_REPEATED);
            }
            if is_output || has(job.penalties.ways, PENALTY_COUNTS_PROMPT) {
                atomicAdd(occurrences, 1u);
            }
        }
    }
}

fn apply_penalties(job: Job, cell: u32) {
    let occurrences = atomicLoad(&cells[job.area.occurrences + cell]);
    if occurrences != 0u {
        let key = patched_key(job, cell);
        replace_logit(job, cell, key, penalized(job.penalties, bits_of_key(key), occurrences));
    }
}
