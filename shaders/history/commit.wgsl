// One invocation a request: applies its stop rules, extends its sequence and writes its tokens.
// It binds no logits, so the tokens may share a buffer with them.
// import history/history
// import shared/outcome

fn is_stop(job: Job, token: u32) -> bool {
    var found = false;
    for (var i = 0u; i < job.stops.tokens.count; i++) {
        found |= words[job.stops.tokens.at + i] == token;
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

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.job_count {
        return;
    }
    let lead = jobs[id.x];
    if lead.draft.position != 0u {
        return;
    }
    let sequence = lead.history.at;
    let on_device = has(lead.flags, FLAG_SEQUENCE);
    let stale = on_device && sequences[sequence + SEQUENCE_GENERATION] != lead.history.generation;
    let history = history_of(lead);
    var finish = select(length_finish(lead, history, 0u), FINISH_NONE, stale);
    if on_device && !stale && sequences[sequence + SEQUENCE_FINISH] != FINISH_NONE {
        finish = sequences[sequence + SEQUENCE_FINISH];
    }

    let run_at = params.output_at + 2u * params.request_count + lead.slot * params.run_width;
    var emitted = 0u;
    var last_token = params.fallback_token;
    for (var position = 0u; position <= lead.draft.count; position++) {
        let job = jobs[id.x + position];
        let at = result_at(job);
        var status = results[at + RESULT_STATUS] & 15u;
        if stale || finish != FINISH_NONE {
            status = select(STATUS_UNUSED, select(STATUS_FINISHED, STATUS_STALE, stale), position == 0u);
            store_result(job, without_token(status));
        } else if status == STATUS_OK {
            last_token = results[at + RESULT_TOKEN];
            if on_device {
                let entry = entry_at(sequence, history.length + emitted);
                sequences[entry] = last_token;
                sequences[entry + 1u] = NO_LOGPROB;
                if has(job.flags, FLAG_LOGPROBS) {
                    sequences[entry + 1u] = results[logprobs_at(job)];
                }
            }
            if params.run_width != 0u {
                output[run_at + emitted] = last_token;
            }
            emitted++;
            finish = select(length_finish(job, history, emitted), FINISH_STOP, is_stop(job, last_token));
        } else if status != STATUS_UNUSED {
            last_token = params.fallback_token;
            finish = select(FINISH_EMPTY, FINISH_NAN, status == STATUS_NAN);
        }
        // Only a sequence remembers a failure.
        results[at + RESULT_STATUS] = stamped(status, select(finish, FINISH_NONE, !on_device && finish >= FINISH_NAN));
    }

    if on_device && !stale {
        sequences[sequence + SEQUENCE_LENGTH] = history.length + emitted;
        sequences[sequence + SEQUENCE_FINISH] = finish;
    }
    output[params.output_at + lead.slot] = last_token;
    if params.run_width != 0u {
        output[params.output_at + params.request_count + lead.slot] = emitted;
        for (var i = emitted; i < params.run_width; i++) {
            output[run_at + i] = params.fallback_token;
        }
    }
}
