// The residual at a request's first rejected position: max(target - draft, 0).
// import report/probability

struct Urn {
    job: Job,
    kept: Kept,
    proposed: u32,
    model: Job,
    model_kept: Kept,
}

fn urn_at(job_ix: u32) -> Urn {
    let model_ix = select(jobs[job_ix].draft.model_job, job_ix, jobs[job_ix].draft.model_job == NOWHERE);
    let proposed = states[job_ix].proposal.token;
    return Urn(jobs[job_ix], states[job_ix].kept, proposed, jobs[model_ix], states[model_ix].kept);
}

fn urn_weights(urn: Urn, quad: u32) -> vec4f {
    var draft = vec4f(ids_of_quad(quad) == vec4(urn.proposed));
    if urn.job.draft.model_job != NOWHERE {
        draft = probabilities(urn.model, urn.model_kept, quad_tokens(row_of(urn.model), quad));
    }
    return max(probabilities(urn.job, urn.kept, quad_tokens(row_of(urn.job), quad)) - draft, vec4(0.0));
}
