// For each job, a workgroup for each part of the drawn token's rank. The first also writes that
// token's logprob and the top logprobs.
// import filters/shortlist
// import report/logprobs
// import shared/outcome

var<workgroup> sh_status: atomic<u32>;

fn in_nats(scale: Scale) -> Scale {
    return Scale(scale.exponent, scale.mantissa * LN_2);
}

fn write_logprobs(lane: u32, job: Job, kept: Kept, edited_mass: f32, view: View, drawn: Rank) {
    let peaks = open_region(lane, view.peaks);
    // A peak that ties with the band's first token may come before it.
    let highest = highest_peaks(lane, peaks, view.band.first.key - u32(view.band.first.id != 0u));
    var logs = Logs(kept.top, in_nats(kept.scale), log(kept.mass));
    var band = view.band;
    if has(job.flags, FLAG_RAW_LOGPROBS | FLAG_EDITED_LOGPROBS) {
        logs.top = top_of(max_of(highest));
        band.last = all_at(lowest_key_beside(logs.top));
    }
    if has(job.flags, FLAG_RAW_LOGPROBS) {
        logs = raw_logs(lane, job, logs.top);
    } else if has(job.flags, FLAG_EDITED_LOGPROBS) {
        logs = Logs(logs.top, in_nats(job.scan_scale), log(edited_mass));
    }
    var listed = 0u;
    if job.top_logprobs != 0u {
        listed = shortlist(lane, view.row, peaks, highest, job.top_logprobs, band);
    }

    let at = job.logprobs_at;
    if lane == 0u {
        results[at + LOGPROBS_OWN] = logprob_bits(logs, drawn.key);
        results[at + LOGPROBS_LISTED] = listed;
    }
    if lane < listed {
        let entry = at + LOGPROBS_RANK + params.rank_parts + 2u * lane;
        results[entry] = shortlisted_at(lane).id;
        results[entry + 1u] = logprob_bits(logs, shortlisted_at(lane).key);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let kept = states[job_ix].kept;
    if lane == 0u {
        atomicStore(&sh_status, kept.status);
        atomicStore(&sh_before, 0u);
        clear_survey();
    }
    clear_shortlist(lane);
    if workgroupUniformLoad(&sh_status) == STATUS_OK && has(job.flags, FLAG_LOGPROBS) {
        var view = raw_view(job);
        if has(job.flags, FLAG_EDITED_LOGPROBS) {
            view = View(row_of(job), WHOLE_ROW, job.area.peaks);
        } else if !has(job.flags, FLAG_RAW_LOGPROBS) {
            view = View(row_of(job), kept.band, kept.peaks);
        }
        let token = states[job_ix].token;
        let drawn = Rank(key_of(view.row, token), token);
        let before = count_before(lane, view, drawn, group.x, NOWHERE);
        if lane == 0u {
            results[job.logprobs_at + LOGPROBS_RANK + group.x] = before;
        }
        if group.x == 0u {
            write_logprobs(lane, job, kept, states[job_ix].edited_mass, view, drawn);
        }
    }
}
