// One workgroup an operation on a sequence. `words` holds the operations, then their tokens.
// import history

struct Operation {
    kind: u32,
    sequence: u32,
    generation: u32,
    // Create: length, prompt length, tokens. Append: count, unused, tokens. Truncate: length.
    // Fork: the parent and its generation. Read: first position, most tokens, place in `results`.
    a: u32,
    b: u32,
    c: u32,
}

fn store_header(sequence: u32, generation: u32, stored: u32, prompt_length: u32, finish: u32) {
    sequences[sequence + SEQUENCE_GENERATION] = generation;
    sequences[sequence + SEQUENCE_LENGTH] = stored;
    sequences[sequence + SEQUENCE_PROMPT_LENGTH] = prompt_length;
    sequences[sequence + SEQUENCE_FINISH] = finish;
}

fn store_tokens(lane: u32, op: Operation, first_position: u32) {
    for (var i = lane; i < op.a; i += LANES) {
        sequences[entry_at(op.sequence, first_position + i)] = words[op.c + i];
        sequences[entry_at(op.sequence, first_position + i) + 1u] = NO_LOGPROB;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let at = 6u * group.x;
    let op = Operation(words[at], words[at + 1u], words[at + 2u], words[at + 3u], words[at + 4u], words[at + 5u]);
    let source = select(vec2(op.sequence, op.generation), vec2(op.a, op.b), op.kind == OPERATION_FORK);
    let live = sequences[source.x + SEQUENCE_GENERATION] == source.y;
    let stored = select(0u, sequences[source.x + SEQUENCE_LENGTH], live);
    let prompt_length = min(stored, sequences[source.x + SEQUENCE_PROMPT_LENGTH]);
    let finish = sequences[source.x + SEQUENCE_FINISH];
    storageBarrier();

    if op.kind == OPERATION_CREATE {
        store_tokens(lane, op, 0u);
        if lane == 0u {
            store_header(op.sequence, op.generation, op.a, op.b, FINISH_NONE);
        }
    } else if op.kind == OPERATION_FORK {
        for (var i = lane; i < 2u * stored; i += LANES) {
            sequences[entry_at(op.sequence, 0u) + i] = sequences[entry_at(source.x, 0u) + i];
        }
        if lane == 0u {
            // The child of a stale parent is stale too.
            store_header(op.sequence, select(0u, op.generation, live), stored, prompt_length, finish);
        }
    } else if op.kind == OPERATION_READ {
        let count = min(stored - min(stored, op.a), op.b);
        for (var i = lane; i < 2u * count; i += LANES) {
            results[op.c + READ_HEADER + i] = sequences[entry_at(op.sequence, op.a) + i];
        }
        if lane == 0u {
            results[op.c] = (params.stamp << 8u) | (finish << 4u) | select(STATUS_STALE, STATUS_OK, live);
            results[op.c + 1u] = stored;
            results[op.c + 2u] = count;
        }
    } else if op.kind == OPERATION_APPEND && live && finish == FINISH_NONE {
        let fits = op.a <= params.sequence_capacity - stored;
        if fits {
            store_tokens(lane, op, stored);
        }
        if lane == 0u {
            let grown = stored + select(0u, op.a, fits);
            store_header(op.sequence, op.generation, grown, prompt_length, select(FINISH_FULL, FINISH_NONE, fits));
        }
    } else if op.kind == OPERATION_TRUNCATE && live && op.a <= stored && lane == 0u {
        store_header(op.sequence, op.generation, op.a, min(prompt_length, op.a), FINISH_NONE);
    }
}
