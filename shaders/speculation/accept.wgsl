// One workgroup a request, and a lane for each of its drafts: how many pass, and where the token
// after them comes from.
// import report/probability
// import shared/scratch_quads

// The first position that does not pass, above two bits of its ending.
var<workgroup> sh_first_refusal: atomic<u32>;
var<workgroup> sh_first_broken: atomic<u32>;

// The lanes share each row of what `vet` left.
fn refuse_broken_rows(lane: u32, lead: u32) {
    for (var position = 0u; position < jobs[lead].draft.count; position++) {
        let model_ix = jobs[lead + position].draft.model_job;
        if model_ix == NOWHERE || !has(jobs[model_ix].flags, FLAG_PROBABILITIES) {
            break;
        }
        for (var first = 4u * lane; first < params.chunks; first += 4u * MAX_DRAFTS) {
            if any(four_words(jobs[model_ix].area.peaks + first) != vec4(0u)) {
                atomicMin(&sh_first_broken, position);
            }
        }
    }
}

@compute @workgroup_size(MAX_DRAFTS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) position: u32) {
    let lead = tasks[group.y].job;
    let count = jobs[lead].draft.count;
    if position == 0u {
        atomicStore(&sh_first_refusal, 4u * count + ENDING_OWN_DRAW);
        atomicStore(&sh_first_broken, NOWHERE);
    }
    workgroupBarrier();
    refuse_broken_rows(position, lead);
    if position < count {
        let job = jobs[lead + position];
        let kept = states[lead + position].kept;
        var given = job.draft.host_token;
        if has(job.flags, FLAG_BUFFER_DRAFTS) {
            given = drafts[job.draft.at + position * job.draft.stride];
        }
        // Where the drafter may not have known the rules, the draft is drawn again under them, with
        // the drafter's uniform. What was given then only says whether the later rows are of use.
        var token = given;
        if has(job.flags, FLAG_REDRAFTS) {
            token = states[job.draft.model_job].token;
        }
        let t = probability_of(job, kept, token);
        var d = 1.0;
        var failed = kept.status != STATUS_OK;
        if job.draft.model_job != NOWHERE {
            let model = jobs[job.draft.model_job];
            let model_kept = states[job.draft.model_job].kept;
            d = probability_of(model, model_kept, token);
            failed = failed || !(has(model.flags, FLAG_PROBABILITIES) || model_kept.status == STATUS_OK);
        }
        states[lead + position].proposal = Proposal(token, t);
        // With u just under 1, u * d may round to d.
        let passes = t > 0.0 && (d <= t || uniforms[job.record].accept * d < t);
        if failed || !passes || token != given {
            let ending = select(select(ENDING_RESIDUAL, ENDING_PROPOSAL, passes), ENDING_OWN_DRAW, failed);
            atomicMin(&sh_first_refusal, 4u * position + ending);
        }
    }
    workgroupBarrier();
    if position == 0u {
        let refusal = atomicLoad(&sh_first_refusal);
        let broken = atomicLoad(&sh_first_broken);
        var acceptance = Acceptance(refusal / 4u, refusal % 4u);
        // A target's own failure there goes first.
        if broken <= acceptance.accepted && states[lead + min(broken, count)].kept.status == STATUS_OK {
            acceptance = Acceptance(broken, ENDING_FAILURE);
        }
        states[lead].acceptance = acceptance;
    }
}
