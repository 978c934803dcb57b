// One workgroup a request, and a lane for each of its drafts: how many pass, and whether the next
// token must be redrawn from the residual. If not, the target's own draw at that position stands.
// import report/probability
// import shared/scratch_quads
// import speculation/drafts

// The first job of each request that has drafts.
@group(0) @binding(14) var<storage> leads: array<u32>;

// Twice the first position that does not pass, plus one if it must be redrawn.
var<workgroup> sh_first_refusal: atomic<u32>;

@compute @workgroup_size(MAX_DRAFTS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) position: u32) {
    let lead = leads[group.y];
    let count = jobs[lead].draft.count;
    if position == 0u {
        atomicStore(&sh_first_refusal, 2u * count);
    }
    workgroupBarrier();
    if position < count {
        let job = jobs[lead + position];
        let state = states[lead + position];
        let token = draft_token(job, position);
        let t = probability_of(job, state, token);
        var d = 1.0;
        var failed = state.status != STATUS_OK;
        if job.draft.model_job != NOWHERE {
            let model = jobs[job.draft.model_job];
            d = probability_of(model, states[job.draft.model_job], token);
            failed = failed || !(has(model.flags, FLAG_PROBABILITIES) || states[job.draft.model_job].status == STATUS_OK);
        }
        states[lead + position].proposal = Proposal(token, t);
        // With u just under 1, u * d may round to d.
        let passes = t > 0.0 && (d <= t || job.draft.accept_u * d < t);
        if failed || !passes {
            atomicMin(&sh_first_refusal, 2u * position + u32(!failed));
        }
    }
    workgroupBarrier();
    if position == 0u {
        let refusal = atomicLoad(&sh_first_refusal);
        states[lead].acceptance = Acceptance(refusal / 2u, refusal % 2u);
    }
}
