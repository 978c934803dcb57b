// The end of a job's actions.
// import shared/keys
// import shared/outcome

// Only one lane holds it.
struct Conclusion {
    held: bool,
    token: u32,
    prob: f32,
    count: u32,
    kept: Kept,
}

fn has_failed(top: u32) -> bool {
    return (top == KEY_NONE) | (top > KEY_INF);
}

// A row that has failed goes the same way as any other, and comes to nothing that is of use.
fn unless_failed(lane: u32, top: u32, from_conclusion: Conclusion) -> Conclusion {
    var conclusion = from_conclusion;
    conclusion.held = select(conclusion.held, lane == 0u, has_failed(top));
    conclusion.kept.status = select(select(STATUS_OK, STATUS_NAN, top > KEY_INF), STATUS_EMPTY, top == KEY_NONE);
    return conclusion;
}

fn conclude(job_ix: u32, conclusion: Conclusion) {
    if conclusion.held {
        let job = jobs[job_ix];
        var kept = conclusion.kept;
        if has(job.flags, FLAG_RECALLS) && states[job_ix].is_stale != 0u {
            kept.status = STATUS_STALE;
        }
        var outcome = Outcome(STATUS_OK, conclusion.token, conclusion.prob, conclusion.count);
        if kept.status != STATUS_OK || has(job.flags, FLAG_ONLY_SCORES) {
            outcome = without_token(kept.status);
        }
        states[job_ix].progress.action = NO_ACTION;
        states[job_ix].kept = kept;
        states[job_ix].token = outcome.token;
        if !has(job.flags, FLAG_DRAFT_MODEL) {
            store_result(job, outcome);
        }
        if has(job.flags, FLAG_WRITES_TOKEN) {
            output[params.output_at + job.slot] = outcome.token;
        }
    }
}
