// One workgroup a job. Builds the overlay through which the other kernels see its mask, its
// biases and its penalties. Each edit first marks the tokens that it will change.
// import edits/bias
// import edits/mask
// import edits/penalties

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job = jobs[params.first_job + group.y];
    if has(job.flags, FLAG_EDITED) {
        let history = history_of(job);
        if lane == 0u {
            atomicStore(&sh_quads, 0u);
            atomicStore(&sh_patches, 0u);
        }
        lay_mask(lane, job);
        storageBarrier();
        workgroupBarrier();

        if history.output_length + job.draft.position < job.stops.min_tokens {
            for (var i = lane; i < job.stops.tokens.count; i += LANES) {
                ban(job, words[job.stops.tokens.at + i]);
            }
        }
        mark_biases(lane, job);
        mark_penalized(lane, job, history);
        lay_patches(lane, job);

        apply_biases(lane, job);
        count_penalized(lane, job, history);
        storageBarrier();
        apply_penalties(lane, job);
    }
}
