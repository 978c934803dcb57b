// One workgroup a job. Builds the overlay through which the other kernels see its mask, its
// biases, its penalties and its bans. Each edit first marks the tokens that it will change.
// import edits/bias
// import edits/early_stops
// import edits/mask
// import edits/patterns
// import edits/penalties
// import edits/positions
// import edits/repeats

@compute @workgroup_size(EDIT_LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job = jobs[params.first_job + group.y];
    if has(job.flags, FLAG_EDITED) {
        let history = history_of(job);
        if lane == 0u {
            atomicStore(&sh_quads, 0u);
            atomicStore(&sh_patches, 0u);
            atomicStore(&sh_allowed, 0u);
        }
        let allowed = lay_mask(lane, job);
        storageBarrier();
        workgroupBarrier();
        if job.stops.min_tokens != 0u {
            ban_stop_tokens(lane, job, output_position(job, history) < job.stops.min_tokens, allowed);
        }

        if BANS {
            ban_by_position(lane, job, history);
        }
        mark_biases(lane, job);
        mark_penalized(lane, job, history);
        if MATCHES {
            mark_patterns(lane, job);
            mark_repeats(lane, job, history);
        }
        lay_patches(lane, job);

        if !has(job.flags, FLAG_BIASES_LAST) {
            apply_biases(lane, job);
        }
        count_penalized(lane, job, history);
        if MATCHES {
            note_repeats(lane, job, history);
            storageBarrier();
            apply_patterns(lane, job);
        }
        storageBarrier();
        let cell_count = select(4u * atomicLoad(&sh_quads), 0u, has(job.flags, FLAG_PENALIZES_LATE));
        for (var i = lane; i < cell_count; i += EDIT_LANES) {
            apply_penalties(job, i);
        }
        if has(job.flags, FLAG_BIASES_LAST) {
            storageBarrier();
            apply_biases(lane, job);
            storageBarrier();
        }
        if MATCHES && has(job.flags, FLAG_MATCHES) {
            for (var i = lane; i < cell_count; i += EDIT_LANES) {
                apply_dry(job, i);
            }
        }
    }
}
