// A job's record in `results`, which `src/plan/results.rs` reads.
// import shared/bindings

fn result_at(job: Job) -> u32 {
    return job.record * RESULT_WORDS;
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
