// One workgroup an operation on a sequence.
// import search/members

struct Header {
    generation: u32,
    length: u32,
    prompt_length: u32,
    finish: u32,
    judged: u32,
    state: vec3u,
}

fn header_of(sequence: u32) -> Header {
    return Header(
        sequences[sequence + SEQUENCE_GENERATION],
        sequences[sequence + SEQUENCE_LENGTH],
        sequences[sequence + SEQUENCE_PROMPT_LENGTH],
        sequences[sequence + SEQUENCE_FINISH],
        sequences[sequence + SEQUENCE_JUDGED],
        state_of_sequence(sequence),
    );
}

fn store_header(sequence: u32, header: Header) {
    sequences[sequence + SEQUENCE_GENERATION] = header.generation;
    sequences[sequence + SEQUENCE_LENGTH] = header.length;
    sequences[sequence + SEQUENCE_PROMPT_LENGTH] = header.prompt_length;
    sequences[sequence + SEQUENCE_FINISH] = header.finish;
    sequences[sequence + SEQUENCE_JUDGED] = min(header.judged, header.length);
    for (var word = 0u; word < 3u; word++) { // unrolled
        sequences[sequence + SEQUENCE_STATE + word] = header.state[word];
    }
    sequences[sequence + SEQUENCE_DRAFTED] = 0u;
    copy_drawn_words(sequence, SEQUENCE_LENGTH, SEQUENCE_EARLIER);
}

fn store_tokens(lane: u32, op: Operation, first_position: u32) {
    for (var i = lane; i < op.tokens.count; i += LANES) {
        sequences[entry_at(op.sequence, first_position + i)] = words[op.tokens.at + i];
        sequence_logprobs[entry_at(op.sequence, first_position + i)] = NO_LOGPROB;
    }
}

fn read(lane: u32, op: Operation, header: Header, live: bool) {
    let count = min(header.length - min(header.length, op.position), op.tokens.count);
    for (var i = lane; i < count; i += LANES) {
        results[op.tokens.at + READ_HEADER + 2u * i] = sequences[entry_at(op.sequence, op.position + i)];
        results[op.tokens.at + READ_HEADER + 2u * i + 1u] = sequence_logprobs[entry_at(op.sequence, op.position + i)];
    }
    if lane == 0u {
        results[op.tokens.at + READ_STATUS] = stamped(select(STATUS_STALE, STATUS_OK, live), header.finish);
        results[op.tokens.at + READ_LENGTH] = header.length;
        results[op.tokens.at + READ_COUNT] = count;
        for (var word = 0u; word < 3u; word++) { // unrolled
            results[op.tokens.at + READ_STATE + word] = header.state[word];
        }
        results[op.tokens.at + READ_PLACE] = sequences[op.sequence + MEMBER_PLACE];
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let op = operations[group.x];
    var header = header_of(op.source);
    let live = header.generation == op.source_generation;
    header.length += select(0u, sequences[op.source + SEQUENCE_DRAFTED], op.counts_drafts != 0u);
    header.length = select(0u, header.length, live);
    storageBarrier();

    let appends = op.kind == OPERATION_APPEND_PROMPT || (op.kind == OPERATION_APPEND && header.finish == FINISH_NONE);
    var changes = false;
    if op.kind == OPERATION_CREATE || op.kind == OPERATION_CREATE_FIRST_BEAM {
        store_tokens(lane, op, 0u);
        // A search starts with one live beam, whose score is zero.
        let state = vec3(select(0u, UNSET, op.kind == OPERATION_CREATE));
        header = Header(op.generation, op.tokens.count, op.position, FINISH_NONE, op.tokens.count, state);
        changes = true;
    } else if op.kind == OPERATION_FORK {
        for (var i = lane; i < header.length; i += LANES) {
            sequences[entry_at(op.sequence, i)] = sequences[entry_at(op.source, i)];
            sequence_logprobs[entry_at(op.sequence, i)] = sequence_logprobs[entry_at(op.source, i)];
        }
        // The child of a stale parent is stale too.
        header.generation = select(0u, op.generation, live);
        changes = true;
    } else if op.kind == OPERATION_READ {
        read(lane, op, header, live);
    } else if live && appends {
        if op.tokens.count <= params.sequence_capacity - header.length {
            store_tokens(lane, op, header.length);
            header.length += op.tokens.count;
            header.prompt_length = select(header.prompt_length, header.length, op.kind == OPERATION_APPEND_PROMPT);
            header.judged = max(header.judged, header.prompt_length);
            header.finish = FINISH_NONE;
        } else {
            header.finish = FINISH_FULL;
        }
        changes = true;
    } else if op.kind == OPERATION_TRUNCATE && live && op.position <= header.length {
        header = Header(op.generation, op.position, header.prompt_length, FINISH_NONE, header.judged, vec3(UNSET));
        changes = true;
    }
    if op.kind == OPERATION_TAKE_BACK && live && lane == 0u {
        copy_drawn_words(op.sequence, SEQUENCE_EARLIER, SEQUENCE_LENGTH);
        sequences[op.sequence + SEQUENCE_DRAFTED] = 0u;
    }
    if changes && lane == 0u {
        header.prompt_length = min(header.prompt_length, header.length);
        store_header(op.sequence, header);
        sequence_logprobs[op.sequence + MEMBER_CARRY] = 0u;
    }
}
