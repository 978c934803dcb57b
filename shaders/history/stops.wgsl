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

// Whether the output ends with a stop sequence, once the request's first `emitted` records have
// added their tokens. The trie holds the sequences backwards.
fn ends_with_stop_sequence(lead: Job, history: History, emitted: u32) -> bool {
    if lead.stops.sequences == NOWHERE || history.output_length + emitted <= lead.stops.min_tokens {
        return false;
    }
    var node = ROOT;
    var found = false;
    let known = emitted + history.length - history.prompt_length;
    for (var back = 0u; back < known && node != NOWHERE && !found; back++) {
        var token: u32;
        if back < emitted {
            token = results[result_at(lead) + RESULT_WORDS * (emitted - 1u - back) + RESULT_TOKEN];
        } else {
            token = history_token(lead, history.length + emitted - 1u - back);
        }
        node = child_of(lead.stops.sequences, node, token);
        found = ends_sequence(lead.stops.sequences, node);
    }
    return found;
}

// Why a history that has grown by `added` tokens can take no more, if so.
fn length_finish(job: Job, history: History, added: u32) -> u32 {
    if history.output_length + added >= job.stops.max_tokens {
        return FINISH_LENGTH;
    }
    let full = has(job.flags, FLAG_SEQUENCE) && history.length + added >= params.sequence_capacity;
    return select(FINISH_NONE, FINISH_FULL, full);
}
