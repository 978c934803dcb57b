// The rules that finish a request.
// import history/history
// import history/trie
// import shared/outcome

fn is_stop_token(job: Job, token: u32) -> bool {
    var found = false;
    for (var i = 0u; i < job.stops.tokens.count; i++) {
        found |= words[job.stops.tokens.at + i] == token;
    }
    return found;
}

fn run_at(job: Job) -> u32 {
    return params.output_at + 2u * params.slots + job.slot * params.run_width;
}

// The output's tokens from its last one back, once the request's first `emitted` tokens have
// joined it. A request that can emit several has them in its run.
fn output_back(lead: Job, history: History, emitted: u32, back: u32) -> u32 {
    if back < emitted && params.run_width != 0u {
        return output[run_at(lead) + emitted - 1u - back];
    }
    if back < emitted {
        return results[result_at(lead) + RESULT_TOKEN];
    }
    return history_token(lead, history.length + emitted - 1u - back);
}

// The trie holds the sequences backwards.
fn ends_with_stop_sequence(lead: Job, history: History, emitted: u32) -> bool {
    let counts = lead.stops.sequences != NOWHERE && history.output_length + emitted > lead.stops.min_tokens;
    var node = select(NOWHERE, ROOT, counts);
    var found = false;
    for (var back = 0u; back < emitted + history.length - history.prompt_length && node != NOWHERE && !found; back++) {
        node = child_of(lead.stops.sequences, node, output_back(lead, history, emitted, back));
        found = ends_sequence(lead.stops.sequences, node);
    }
    return found;
}

// Why a history that has grown by `emitted` tokens can take no more, if so.
fn finish_after(lead: Job, history: History, emitted: u32) -> u32 {
    let output_length = history.output_length + emitted;
    if output_length != 0u {
        let latest = output_back(lead, history, emitted, 0u);
        if is_stop_token(lead, latest) || ends_with_stop_sequence(lead, history, emitted) {
            return FINISH_STOP;
        }
    }
    if output_length >= lead.stops.max_tokens {
        return FINISH_LENGTH;
    }
    let full = has(lead.flags, FLAG_SEQUENCE) && history.length + emitted >= params.sequence_capacity;
    return select(FINISH_NONE, FINISH_FULL, full);
}
