// One invocation a job, of the target or of the draft model: its probability of the draft token.
// import drafts
// import probability

@compute @workgroup_size(JOB_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.job_count {
        return;
    }
    let job_ix = params.first_job + id.x;
    let job = jobs[job_ix];
    if job.position < job.draft_count {
        let token = draft_token(job, job.position);
        states[job_ix].draft = token;
        states[job_ix].draft_prob = probability_of(job, states[job_ix], token);
    }
}
