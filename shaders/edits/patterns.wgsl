// `sequence_bias` and `bad_words_ids`, from the patterns that `matches` found to hold.
// The biases come first, with those of one token side by side, so that one lane adds them in order.
// import edits/overlay
// import shared/arithmetic

fn pattern_token(job: Job, ix: u32) -> u32 {
    let pattern = job.patterns.at + PATTERN_WORDS * ix;
    return words[words[pattern] + words[pattern + 1u] - 1u];
}

fn pattern_value(job: Job, ix: u32) -> u32 {
    return words[job.patterns.at + PATTERN_WORDS * ix + 2u];
}

fn pattern_holds(job: Job, ix: u32) -> bool {
    return atomicLoad(&cells[job.area.patterns + ix]) != 0u;
}

fn mark_patterns(lane: u32, job: Job) {
    for (var ix = lane; ix < job.patterns.count; ix += EDIT_LANES) {
        if pattern_holds(job, ix) {
            if pattern_value(job, ix) == BITS_NEG_INF {
                ban(job, pattern_token(job, ix));
            } else {
                mark(job, pattern_token(job, ix));
            }
        }
    }
}

fn apply_patterns(lane: u32, job: Job) {
    for (var first = lane; first < job.patterns.count; first += EDIT_LANES) {
        let token = pattern_token(job, first);
        let leads = first == 0u || pattern_token(job, first - 1u) != token;
        for (var ix = first; leads && ix < job.patterns.count; ix++) {
            if pattern_token(job, ix) != token || pattern_value(job, ix) == BITS_NEG_INF {
                break;
            }
            if pattern_holds(job, ix) {
                let cell = cell_of(job, token);
                let key = patched_key(job, cell);
                replace_logit(job, cell, key, plus(bits_of_key(key), pattern_value(job, ix)));
            }
        }
    }
}
