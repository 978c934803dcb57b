// The residual at a request's first rejected position: max(target - draft, 0).
// import report/probability

// The first job of each request that has drafts.
@group(0) @binding(14) var<storage> leads: array<u32>;

struct Urn {
    job: Job,
    state: State,
    model: Job,
    model_state: State,
}

fn urn_at(job_ix: u32) -> Urn {
    let model_ix = select(jobs[job_ix].draft.model_job, job_ix, jobs[job_ix].draft.model_job == NOWHERE);
    return Urn(jobs[job_ix], states[job_ix], jobs[model_ix], states[model_ix]);
}

fn urn_weights(urn: Urn, quad: u32) -> vec4f {
    if 4u * quad >= params.vocab {
        return vec4(0.0);
    }
    var draft = vec4f(ids_of_quad(quad) == vec4(urn.state.proposal.token));
    if urn.job.draft.model_job != NOWHERE {
        draft = probabilities(urn.model, urn.model_state, quad_tokens(row_of(urn.model), quad));
    }
    return max(probabilities(urn.job, urn.state, quad_tokens(row_of(urn.job), quad)) - draft, vec4(0.0));
}

// Two words for each chunk, in the area of the request's first job.
fn residual_at(lead: u32, chunk: u32) -> u32 {
    return jobs[lead].area + params.residuals_at + 2u * chunk;
}
