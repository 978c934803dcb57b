// For each job, a workgroup for each part of the drawn token's rank. The first also writes that
// token's logprob and the top logprobs.
// import filters/shortlist
// import filters/steps
// import report/logprobs
// import shared/outcome
// import shared/scratch_quads

var<workgroup> sh_status: atomic<u32>;

fn write_logprobs(lane: u32, job: Job, state: State, view: View, drawn: Rank) {
    let best = best_peaks(lane, view.peaks, view.band.first);
    var logs = logs_of(state.top, Scale(state.scale.exponent, state.scale.mantissa * LN_2), state.totals.mass);
    var band = view.band;
    if has(job.flags, FLAG_RAW_LOGPROBS) {
        let top = top_of(best);
        logs = raw_logs(lane, job, top);
        band.last = all_at(lowest_key_beside(top));
    }
    var listed = 0u;
    if job.top_logprobs != 0u {
        listed = shortlist(lane, view.row, view.peaks, best, job.top_logprobs, band);
    }

    let at = logprobs_at(job);
    if lane == 0u {
        results[at + LOGPROBS_OWN] = logprob_bits(logs, drawn.key);
        results[at + LOGPROBS_LISTED] = listed;
    }
    if lane < listed {
        let entry = at + LOGPROBS_RANK + params.rank_parts + 2u * lane;
        results[entry] = listed_at(lane).id;
        results[entry + 1u] = logprob_bits(logs, listed_at(lane).key);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    if lane == 0u {
        atomicStore(&sh_status, state.status);
        atomicStore(&sh_before, 0u);
        clear_survey();
    }
    if workgroupUniformLoad(&sh_status) == STATUS_OK && has(job.flags, FLAG_LOGPROBS) {
        var view = raw_view(job);
        if !has(job.flags, FLAG_RAW_LOGPROBS) {
            view = View(row_of(job), state.band, band_peaks(job, state));
        }
        let drawn = Rank(key_of(view.row, state.token), state.token);
        let before = count_before(lane, view, drawn, group.x, NOWHERE);
        if lane == 0u {
            results[logprobs_at(job) + LOGPROBS_RANK + group.x] = before;
        }
        if group.x == 0u {
            write_logprobs(lane, job, state, view, drawn);
        }
    }
}
