// For each token that a job scores, a workgroup for each part of its rank. The first also writes
// the token and its logprob. All of it is under the raw logits.
// import filters/limits
// import report/logprobs
// import shared/scratch_quads

fn scored_token(job: Job, ix: u32) -> u32 {
    if has(job.flags, FLAG_BUFFER_SCORES) {
        return drafts[job.scores.at + ix * job.scores.stride];
    }
    return words[job.scores.at + ix];
}

// A scored token may lie anywhere in the row's order, so this can be a whole pass.
fn count_in_chunk(view: View, ix: u32, token: Rank) -> u32 {
    let chunk = open_chunk(view.row, ix);
    let split = split_of(view.row, chunk);
    let quads = load_chunk(view.row, ix, split);
    // The token's own block has no gate, so the token does not count itself.
    let limit = limit_of(token);
    let is_tame = suits(slope_of(UNIT_SCALE), peak_of(quads)) & limit.usable & !limit.bottomless;
    var count = 0u;
    var left = quads_in_row(split);
    if is_tame & (ix / WEAVE != token.id / BLOCK_TOKENS) & (split.whole == CHUNK_QUADS) {
        var passed = vec4(0.0);
        for (var nth = 0u; nth < 16u; nth++) { // unrolled
            passed += passes(gate_in(limit, ix), quick_values(quads[nth]));
        }
        count = u32(dot(passed, vec4(1.0)));
        left = 0u;
    }
    return count + count_carefully(view, chunk, token, left);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job = jobs[params.first_job + group.y];
    let ix = group.x / params.rank_parts;
    let part = group.x % params.rank_parts;
    if lane == 0u {
        atomicStore(&sh_before, 0u);
        clear_survey();
    }
    workgroupBarrier();
    if ix < job.scores.count {
        let view = raw_view(job);
        let token = scored_token(job, ix);
        // An id outside the vocabulary ranks after every token.
        let scored = Rank(select(KEY_NONE, key_of(view.row, min(token, params.vocab - 1u)), token < params.vocab), min(token, params.vocab));
        let before = count_before(lane, view, scored, part);
        let at = job.scores.results_at + ix * (SCORE_RANK + params.rank_parts);
        if lane == 0u {
            results[at + SCORE_RANK + part] = before;
        }
        if part == 0u {
            let logs = raw_logs(lane, job, top_of(best_peaks(lane, view.peaks, FIRST_RANK)));
            if lane == 0u {
                results[at + SCORE_TOKEN] = token;
                results[at + SCORE_LOGPROB] = logprob_bits(logs, scored.key);
            }
        }
    }
}
