// A job's record in `results`, which `src/plan/results.rs` reads.
// import shared/bindings

fn result_at(job: Job) -> u32 {
    return job.record * RESULT_WORDS;
}

fn state_at(job: Job) -> u32 {
    return params.states_at + job.record * STATE_WORDS;
}

// The bits of a `Carried`, with UNSET for the words that the job does not use.
fn store_state(job: Job, state: vec3u) {
    results[state_at(job)] = state.x;
    results[state_at(job) + 1u] = state.y;
    results[state_at(job) + 2u] = state.z;
}

struct Outcome {
    status: u32,
    token: u32,
    prob: f32,
    kept: u32,
}

fn without_token(status: u32) -> Outcome {
    return Outcome(status, params.fallback_token, 0.0, 0u);
}

fn store_result(job: Job, outcome: Outcome) {
    let at = result_at(job);
    results[at + RESULT_TOKEN] = outcome.token;
    results[at + RESULT_STATUS] = stamped(outcome.status, FINISH_NONE);
    results[at + RESULT_PROB] = bitcast<u32>(outcome.prob);
    results[at + RESULT_KEPT] = outcome.kept;
}
