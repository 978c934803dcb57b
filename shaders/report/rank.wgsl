// For each token that a job scores, a workgroup for each part of its rank. The first also writes
// the token and its logprob. All of it is under the raw logits.
// import report/logprobs
// import report/scored

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job = jobs[tasks[group.y].job];
    let ix = tasks[group.y].part;
    let part = group.x;
    if lane == 0u {
        atomicStore(&sh_before, 0u);
        clear_survey();
    }
    workgroupBarrier();
    if ix < job.scores.count {
        let view = raw_view(job);
        let token = scored_token(job, ix);
        let scored = raw_rank_of(job, token);
        let counts = select(NOWHERE, job.area.raw_counts, ix == 0u && params.first_is_counted != 0u);
        let before = count_before(lane, view, scored, part, counts);
        let at = job.scores.results_at + ix * (SCORE_RANK + params.rank_parts);
        if lane == 0u {
            results[at + SCORE_RANK + part] = before;
        }
        if part == 0u {
            let logs = raw_logs(lane, job, top_of(highest_peak(lane, view.peaks)));
            if lane == 0u {
                results[at + SCORE_TOKEN] = token;
                results[at + SCORE_LOGPROB] = logprob_bits(logs, scored.key);
            }
        }
    }
}
