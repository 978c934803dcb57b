// One workgroup a request. Draws from the residual if a draft was rejected, and replaces each
// position's own draw with the token that it emits.
// import filters/redraw
// import shared/outcome
// import speculation/urn

var<workgroup> sh_redraws: atomic<u32>;

fn emit(job_ix: u32, token: u32, prob: f32) {
    results[result_at(jobs[job_ix]) + RESULT_TOKEN] = token;
    results[result_at(jobs[job_ix]) + RESULT_PROB] = bitcast<u32>(prob);
    states[job_ix].token = token;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let lead = tasks[group.y].job;
    let acceptance = states[lead].acceptance;
    let urn = urn_at(lead + acceptance.accepted);

    let chunks = select(0u, params.chunks, acceptance.ending == ENDING_RESIDUAL);
    let weighed_runs = reweighed_runs(lane, jobs[lead].area.redraws, chunks);
    if lane == 0u {
        atomicStore(&sh_redraws, u32(!wide_is_zero(weighed_runs.running.total)));
    }
    storageBarrier();
    if workgroupUniformLoad(&sh_redraws) != 0u {
        let drawn = draw(lane, urn, weighed_runs, draw_uniform(urn.job));
        if drawn.held {
            emit(lead + acceptance.accepted, drawn.token, probability_of(urn.job, urn.kept, drawn.token));
        }
    }

    if lane < acceptance.accepted + u32(acceptance.ending == ENDING_PROPOSAL) {
        emit(lead + lane, states[lead + lane].proposal.token, states[lead + lane].proposal.prob);
    } else if (lane > acceptance.accepted || acceptance.ending == ENDING_FAILURE) && lane <= urn.job.draft.count {
        // Never emitted, so it needs no logprobs.
        let status = select(STATUS_UNUSED, STATUS_NAN, lane == acceptance.accepted);
        states[lead + lane].kept.status = status;
        store_result(jobs[lead + lane], without_token(status));
    }
}
