// One invocation a job. Passes on what the filters need from its sequence, which they do not bind.
// import history/history

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.job_count && has(jobs[params.first_job + id.x].flags, FLAG_RECALLS) {
        let job_ix = params.first_job + id.x;
        let carried = carried_by(jobs[job_ix]);
        states[job_ix].carried = carried;
        states[job_ix].progress.mu = carried.mu;
        states[job_ix].is_stale = u32(is_stale(jobs[job_ix]));
    }
}
