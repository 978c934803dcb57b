// One workgroup an operation on a sequence.
// import history/history

@group(0) @binding(15) var<storage> operations: array<Operation>;

fn store_header(sequence: u32, generation: u32, stored: u32, prompt_length: u32, finish: u32) {
    sequences[sequence + SEQUENCE_GENERATION] = generation;
    sequences[sequence + SEQUENCE_LENGTH] = stored;
    sequences[sequence + SEQUENCE_PROMPT_LENGTH] = prompt_length;
    sequences[sequence + SEQUENCE_FINISH] = finish;
}

fn store_tokens(lane: u32, op: Operation, first_position: u32) {
    for (var i = lane; i < op.tokens.count; i += LANES) {
        sequences[entry_at(op.sequence, first_position + i)] = words[op.tokens.at + i];
        sequences[entry_at(op.sequence, first_position + i) + 1u] = NO_LOGPROB;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let op = operations[group.x];
    let live = sequences[op.source + SEQUENCE_GENERATION] == op.source_generation;
    let stored = select(0u, sequences[op.source + SEQUENCE_LENGTH], live);
    let prompt_length = min(stored, sequences[op.source + SEQUENCE_PROMPT_LENGTH]);
    let finish = sequences[op.source + SEQUENCE_FINISH];
    storageBarrier();

    if op.kind == OPERATION_CREATE {
        store_tokens(lane, op, 0u);
        if lane == 0u {
            store_header(op.sequence, op.generation, op.tokens.count, op.position, FINISH_NONE);
        }
    } else if op.kind == OPERATION_FORK {
        for (var i = lane; i < 2u * stored; i += LANES) {
            sequences[entry_at(op.sequence, 0u) + i] = sequences[entry_at(op.source, 0u) + i];
        }
        if lane == 0u {
            // The child of a stale parent is stale too.
            store_header(op.sequence, select(0u, op.generation, live), stored, prompt_length, finish);
        }
    } else if op.kind == OPERATION_READ {
        let count = min(stored - min(stored, op.position), op.tokens.count);
        for (var i = lane; i < 2u * count; i += LANES) {
            results[op.tokens.at + READ_HEADER + i] = sequences[entry_at(op.sequence, op.position) + i];
        }
        if lane == 0u {
            results[op.tokens.at] = (params.stamp << 8u) | (finish << 4u) | select(STATUS_STALE, STATUS_OK, live);
            results[op.tokens.at + 1u] = stored;
            results[op.tokens.at + 2u] = count;
        }
    } else if op.kind == OPERATION_APPEND && live && finish == FINISH_NONE {
        let fits = op.tokens.count <= params.sequence_capacity - stored;
        if fits {
            store_tokens(lane, op, stored);
        }
        if lane == 0u {
            let grown = stored + select(0u, op.tokens.count, fits);
            store_header(op.sequence, op.generation, grown, prompt_length, select(FINISH_FULL, FINISH_NONE, fits));
        }
    } else if op.kind == OPERATION_TRUNCATE && live && op.position <= stored && lane == 0u {
        store_header(op.sequence, op.generation, op.position, min(prompt_length, op.position), FINISH_NONE);
    }
}
