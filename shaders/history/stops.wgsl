// The rules that finish a request. Whoever imports this supplies
// `fn new_token(job: Job, added: Added, back: u32) -> u32`, which counts back from the latest.
// import history/history
// import history/trie
// import shared/outcome

// The tokens that a step adds to a history.
struct Added {
    count: u32,
    latest: u32,
}

fn is_stop_token(job: Job, token: u32) -> bool {
    var found = false;
    for (var i = 0u; i < job.stops.tokens.count; i++) {
        found |= words[job.stops.tokens.at + i] == token;
    }
    return found;
}

// The output's tokens from its last one back.
fn output_back(job: Job, history: History, added: Added, back: u32) -> u32 {
    if back < added.count {
        return new_token(job, added, back);
    }
    return history_token(job, history.length + added.count - 1u - back);
}

// The trie holds the sequences backwards.
fn ends_with_stop_sequence(job: Job, history: History, added: Added) -> bool {
    let counts = job.stops.sequences != NOWHERE && history.output_length + added.count > job.stops.min_tokens;
    let stored = added.count + history.length - history.prompt_length;
    var node = select(NOWHERE, ROOT, counts);
    var found = false;
    for (var back = 0u; back < stored && node != NOWHERE && !found; back++) {
        node = child_of(job.stops.sequences, node, output_back(job, history, added, back));
        found = ends_sequence(job.stops.sequences, node);
    }
    return found;
}

// Why the history can take no more tokens after these, if so.
fn finish_after(job: Job, history: History, added: Added) -> u32 {
    let output_length = history.output_length + added.count;
    if output_length != 0u {
        if is_stop_token(job, output_back(job, history, added, 0u)) || ends_with_stop_sequence(job, history, added) {
            return FINISH_STOP;
        }
    }
    if output_length >= job.stops.max_tokens {
        return FINISH_LENGTH;
    }
    let full = has(job.flags, FLAG_SEQUENCE) && history.length + added.count >= params.sequence_capacity;
    return select(FINISH_NONE, FINISH_FULL, full);
}
