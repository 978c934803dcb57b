// One invocation a request or a beam: applies its stop rules, extends its sequence and writes its tokens.
// It binds no logits, so the tokens may share a buffer with them.
// import history/stops

fn run_at(job: Job) -> u32 {
    return params.output_at + 2u * params.slots + job.slot * params.run_width;
}

// A request that can emit several tokens has them in its run.
fn new_token(lead: Job, added: Added, back: u32) -> u32 {
    if back == 0u {
        return added.latest;
    }
    return output[run_at(lead) + added.count - 1u - back];
}

fn append(job: Job, position: u32, token: u32) {
    let entry = entry_at(job.history.at, position);
    sequences[entry] = token;
    sequence_logprobs[entry] = NO_LOGPROB;
    if has(job.flags, FLAG_LOGPROBS) {
        sequence_logprobs[entry] = results[job.logprobs_at + LOGPROBS_OWN];
    }
}

fn update_mu(job: Job) {
    let surprise = -log2(max(bitcast<f32>(results[result_at(job) + RESULT_PROB]), 1e-30));
    let mu = carried_by(job).mu - job.mirostat.eta * (surprise - job.mirostat.tau);
    store_state(job, vec3(bitcast<u32>(clamp(mu, -1e18, 1e18)), UNSET, UNSET));
}

// The sequence takes the words that this draw has set.
fn keep_state(job: Job) {
    for (var word = 0u; word < STATE_WORDS; word++) {
        if results[state_at(job) + word] != UNSET {
            sequences[job.history.at + SEQUENCE_STATE + word] = results[state_at(job) + word];
        }
    }
}

// A sequence ends at the first of its appended tokens that a stop rule ends on.
fn up_to_its_stop(lead: Job, whole: History) -> History {
    var history = whole;
    let first = max(sequences[lead.history.at + SEQUENCE_JUDGED], whole.prompt_length);
    for (var length = first; length < whole.length; length++) {
        let shorter = History(length, whole.prompt_length, length - whole.prompt_length);
        if finish_after(lead, shorter, Added()) != FINISH_NONE {
            history = shorter;
            break;
        }
    }
    return history;
}

// A draft stands past the sequence's end, where only the next drafts see it.
fn store_end(lead: Job, history: History, emitted: u32, finish: u32) {
    let sequence = lead.history.at;
    if has(lead.flags, FLAG_DRAFTING) {
        sequences[sequence + SEQUENCE_DRAFTED] = history.length + emitted - sequences[sequence + SEQUENCE_LENGTH];
    } else {
        sequences[sequence + SEQUENCE_LENGTH] = history.length + emitted;
        sequences[sequence + SEQUENCE_JUDGED] = history.length + emitted;
        sequences[sequence + SEQUENCE_FINISH] = finish;
        sequences[sequence + SEQUENCE_DRAFTED] = 0u;
    }
}

fn store_origin(job: Job, nth: u32, row: u32) {
    if params.origins_at != 0u {
        output[params.output_at + params.origins_at + job.slot * max(params.run_width, 1u) + nth] = row;
    }
}

fn emit(job: Job, nth: u32, token: u32, row: u32) {
    if params.run_width != 0u {
        output[run_at(job) + nth] = token;
    }
    store_origin(job, nth, row);
}

fn close_slot(job: Job, emitted: u32, last_token: u32) {
    output[params.output_at + job.slot] = last_token;
    if params.run_width != 0u {
        output[params.output_at + params.slots + job.slot] = emitted;
    }
    for (var nth = emitted; nth < max(params.run_width, 1u); nth++) {
        emit(job, nth, params.fallback_token, job.row);
    }
}

// `advance` has done all but this.
fn commit_beam(job: Job) {
    let token = results[result_at(job) + RESULT_TOKEN];
    let parent = results[result_at(job) + RESULT_KEPT];
    if parent != NOWHERE {
        emit(job, 0u, token, job.row - job.draft.position + parent);
    }
    close_slot(job, u32(parent != NOWHERE), token);
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.job_count && has(jobs[id.x].flags, FLAG_BEAM) {
        commit_beam(jobs[id.x]);
    }
    if id.x >= params.job_count || jobs[id.x].draft.position != 0u || has(jobs[id.x].flags, FLAG_BEAM) {
        return;
    }
    let lead = jobs[id.x];
    let on_device = has(lead.flags, FLAG_SEQUENCE);
    let stale = is_stale(lead);
    var history = history_of(lead);
    if on_device && !stale && !has(lead.flags, FLAG_DRAFTING) {
        history = up_to_its_stop(lead, history);
        copy_drawn_words(lead.history.at, SEQUENCE_LENGTH, SEQUENCE_EARLIER);
        sequences[lead.history.at + SEQUENCE_EARLIER] = history.length;
    }
    // A history that was resumed or appended to may have come to its end already.
    var finish = select(finish_after(lead, history, Added()), FINISH_NONE, stale);
    if on_device && !stale && sequences[lead.history.at + SEQUENCE_FINISH] != FINISH_NONE {
        finish = sequences[lead.history.at + SEQUENCE_FINISH];
    }

    var emitted = 0u;
    var last_token = params.fallback_token;
    for (var position = 0u; position <= lead.draft.count; position++) {
        let job = jobs[id.x + position];
        let at = result_at(job);
        var status = results[at + RESULT_STATUS] & STATUS_MASK;
        if stale || finish != FINISH_NONE {
            // A finished request keeps its scores, unless the status that is now lost was a failure.
            if status != STATUS_OK && job.scores.count != 0u {
                results[job.scores.results_at + SCORE_LOGPROB] = NO_LOGPROB;
            }
            status = select(STATUS_UNUSED, select(STATUS_FINISHED, STATUS_STALE, stale), position == 0u);
            store_result(job, without_token(status));
        } else if status == STATUS_OK && !has(job.flags, FLAG_ONLY_SCORES) {
            last_token = results[at + RESULT_TOKEN];
            if on_device {
                append(job, history.length + emitted, last_token);
            }
            emit(lead, emitted, last_token, job.row);
            if has(job.flags, FLAG_MIROSTAT) {
                update_mu(job);
            }
            if on_device && has(job.flags, FLAG_MIROSTAT | FLAG_ADAPTIVE) {
                keep_state(job);
            }
            emitted++;
            finish = finish_after(lead, history, Added(emitted, last_token));
        } else if status == STATUS_NAN || status == STATUS_EMPTY {
            last_token = params.fallback_token;
            finish = select(FINISH_EMPTY, FINISH_NAN, status == STATUS_NAN);
        }
        // Only a sequence remembers a failure.
        results[at + RESULT_STATUS] = stamped(status, select(finish, FINISH_NONE, !on_device && finish >= FINISH_NAN));
    }

    if on_device && !stale {
        store_end(lead, history, emitted, finish);
    }
    close_slot(lead, emitted, last_token);
}
