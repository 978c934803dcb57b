// One invocation a target job: replaces its own draw with the token that its position emits.
// import outcome
// import probability

@compute @workgroup_size(JOB_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.job_count {
        return;
    }
    let job = jobs[id.x];
    let accepted = states[job.lead].accepted;
    var token = NOWHERE;
    if job.position < accepted {
        token = states[id.x].draft;
    } else if job.position > accepted {
        // Never emitted, so it needs no logprobs.
        states[id.x].status = STATUS_UNUSED;
        store_result(job, STATUS_UNUSED, params.fallback_token, 0.0, 0u);
    } else if states[job.lead].redraws != 0u && states[job.redraw].status == STATUS_OK {
        token = states[job.redraw].token;
    }
    if token != NOWHERE {
        results[result_at(job) + RESULT_PROB] = bitcast<u32>(probability_of(job, states[id.x], token));
        results[result_at(job) + RESULT_TOKEN] = token;
        states[id.x].token = token;
    }
}
