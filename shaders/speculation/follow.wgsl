// One invocation a tree. Each node's job has drawn its own token. The path goes on to the child that
// holds that token, and every node off the path is passed over.
// import edits/past
// import shared/outcome

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let lead = id.x;
    if lead >= params.job_count || jobs[lead].draft.position != 0u || !has(jobs[lead].flags, FLAG_TREE) {
        return;
    }
    // A parent comes before its children, so one walk finds the whole path.
    var reached = 0u;
    for (var position = 1u; position <= jobs[lead].draft.count; position++) {
        let job = jobs[lead + position];
        let has_drawn = job.draft.parent == reached && states[lead + reached].kept.status == STATUS_OK;
        if has_drawn && states[lead + reached].token == draft_token(job, job.draft.depth - 1u) {
            reached = position;
        } else {
            states[lead + position].kept.status = STATUS_UNUSED;
            store_result(job, without_token(STATUS_UNUSED));
        }
    }
}
