// One workgroup a request. Draws from the residual if a draft was rejected, and replaces each
// position's own draw with the token that it emits.
// import filters/draw
// import shared/outcome
// import shared/scratch_quads
// import speculation/urn

var<workgroup> sh_redraws: atomic<u32>;

fn emit(job_ix: u32, token: u32, prob: f32) {
    results[result_at(jobs[job_ix]) + RESULT_TOKEN] = token;
    results[result_at(jobs[job_ix]) + RESULT_PROB] = bitcast<u32>(prob);
    states[job_ix].token = token;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let lead = leads[group.y];
    let acceptance = states[lead].acceptance;
    let urn = urn_at(lead + acceptance.accepted);

    var run = WIDE_ZERO;
    let chunks = 1u << (run_shift() - 6u);
    let end = select(0u, min((lane + 1u) * chunks, params.chunks), acceptance.ending == ENDING_RESIDUAL);
    for (var chunk = lane * chunks; chunk < end; chunk += 2u) {
        let two = four_words(residual_at(lead, chunk));
        run = wide_add(run, wide_add(Wide(two.x, two.y), Wide(two.z, two.w)));
    }
    let runs = running_sum(lane, run);
    if lane == 0u {
        atomicStore(&sh_redraws, u32(wide_less(WIDE_ZERO, runs.total)));
    }
    storageBarrier();
    if workgroupUniformLoad(&sh_redraws) != 0u {
        let drawn = draw(lane, urn, runs, urn.job.draft.redraw_u);
        if drawn.held {
            emit(lead + acceptance.accepted, drawn.token, probability_of(urn.job, urn.state, drawn.token));
        }
    }

    if lane < acceptance.accepted + u32(acceptance.ending == ENDING_PROPOSAL) {
        emit(lead + lane, states[lead + lane].proposal.token, states[lead + lane].proposal.prob);
    } else if lane > acceptance.accepted && lane <= urn.job.draft.count {
        // Never emitted, so it needs no logprobs.
        states[lead + lane].status = STATUS_UNUSED;
        store_result(jobs[lead + lane], without_token(STATUS_UNUSED));
    }
}
