// The end of a job's actions.
// import shared/keys
// import shared/outcome

// Only one lane holds it.
struct Verdict {
    held: bool,
    token: u32,
    prob: f32,
    count: u32,
    kept: Kept,
}

fn has_failed(top: u32) -> bool {
    return (top == KEY_NONE) | (top > KEY_INF);
}

fn failure(lane: u32, top: u32) -> Verdict {
    var verdict: Verdict;
    verdict.held = lane == 0u;
    verdict.kept.status = select(STATUS_NAN, STATUS_EMPTY, top == KEY_NONE);
    return verdict;
}

fn conclude(job_ix: u32, verdict: Verdict) {
    if verdict.held {
        let job = jobs[job_ix];
        var kept = verdict.kept;
        if has(job.flags, FLAG_RECALLS) && states[job_ix].is_stale != 0u {
            kept.status = STATUS_STALE;
        }
        var outcome = Outcome(STATUS_OK, verdict.token, verdict.prob, verdict.count);
        if kept.status != STATUS_OK || has(job.flags, FLAG_ONLY_SCORES) {
            outcome = without_token(kept.status);
        }
        states[job_ix].progress.action = NO_ACTION;
        states[job_ix].kept = kept;
        states[job_ix].token = outcome.token;
        if job.result != NOWHERE {
            store_result(job, outcome);
        }
        if has(job.flags, FLAG_WRITES_TOKEN) {
            output[params.output_at + job.slot] = outcome.token;
        }
    }
}
