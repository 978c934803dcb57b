// One invocation a request: how many of its drafts pass, and whether the next token must be
// redrawn from the residual. If not, the target's own draw at that position stands.
// import records

@compute @workgroup_size(JOB_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.job_count {
        return;
    }
    let job = jobs[id.x];
    if job.position != 0u {
        return;
    }
    var accepted = 0u;
    var redraws = false;
    for (; accepted < job.draft_count; accepted++) {
        let target_ix = id.x + accepted;
        let t = states[target_ix].draft_prob;
        var d = 1.0;
        var failed = states[target_ix].status != STATUS_OK;
        if job.draft_lead != NOWHERE {
            let draft_ix = job.draft_lead + accepted;
            d = states[draft_ix].draft_prob;
            failed = failed || !(has(jobs[draft_ix].flags, FLAG_PROBABILITIES) || states[draft_ix].status == STATUS_OK);
        }
        // With u just under 1, u * d may round to d.
        let passes = t > 0.0 && (d <= t || jobs[target_ix].accept_u * d < t);
        if failed || !passes {
            redraws = !failed && !has(job.flags, FLAG_GREEDY);
            break;
        }
    }
    states[id.x].accepted = accepted;
    states[id.x].redraws = u32(redraws);
}
