// The end of a job's steps.
// import shared/keys
// import shared/outcome

// The final distribution.
struct Kept {
    band: Band,
    top: u32,
    scale: Scale,
    mass: f32,
}

// Only one lane holds it.
struct Verdict {
    held: bool,
    outcome: Outcome,
    kept: Kept,
}

fn has_failed(top: u32) -> bool {
    return (top == KEY_NONE) | (top > KEY_INF);
}

fn failure(lane: u32, top: u32) -> Verdict {
    return Verdict(lane == 0u, without_token(select(STATUS_NAN, STATUS_EMPTY, top == KEY_NONE)), Kept());
}

fn conclude(job_ix: u32, job: Job, verdict: Verdict) {
    if verdict.held {
        var outcome = verdict.outcome;
        if has(job.flags, FLAG_RECALLS) && states[job_ix].is_stale != 0u {
            outcome = without_token(STATUS_STALE);
        } else if has(job.flags, FLAG_ONLY_SCORES) {
            outcome = without_token(outcome.status);
        }
        states[job_ix].step = NO_STEP;
        states[job_ix].status = outcome.status;
        states[job_ix].token = outcome.token;
        states[job_ix].band = verdict.kept.band;
        states[job_ix].top = verdict.kept.top;
        states[job_ix].scale = verdict.kept.scale;
        states[job_ix].totals.mass = verdict.kept.mass;
        if job.result != NOWHERE {
            store_result(job, outcome);
        }
        if has(job.flags, FLAG_WRITES_TOKEN) {
            output[params.output_at + job.slot] = outcome.token;
        }
    }
}
