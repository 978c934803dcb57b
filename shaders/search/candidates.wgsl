// One workgroup a beam. Lists its best tokens, each with what it would add to the beam's score.
// import filters/conclusion
// import filters/shortlist
// import report/logprobs

var<workgroup> sh_edited_top: atomic<u32>;

// A bias may have lifted the token above the raw top, so this may be above zero.
fn gain_bits(logs: Logs, key: u32) -> u32 {
    let ends = bits_of_keys(clamp(vec2(key, logs.top).xyxy, vec4(KEY_LOWEST), vec4(KEY_INF - 1u)));
    let gain = plus(plus(ends.x, ends.y ^ SIGN_BIT), bitcast<u32>(logs.log_mass) | SIGN_BIT);
    return select(gain, BITS_NEG_INF, key < lowest_key_beside(logs.top));
}

fn list_candidates(lane: u32, job_ix: u32, job: Job) {
    let peaks = open_region(lane, job.area.peaks);
    let highest = highest_peaks(lane, peaks, HIGHEST_NAN_KEY);
    var raw_peak = KEY_NONE;
    if !has(job.flags, FLAG_EDITED_LOGPROBS) {
        raw_peak = highest_peak(lane, job.area.raw_peaks);
    }
    atomicMax(&sh_edited_top, max_of(highest));
    let raw_top = top_of(raw_peak);
    let top = workgroupUniformLoad(&sh_edited_top);

    // The edits moved logits, and a logprob moves with its logit. So the raw row's softmax still applies.
    var logs = Logs(top, UNIT_SCALE, 0.0);
    if has(job.flags, FLAG_EDITED_LOGPROBS) {
        logs.log_mass = log(states[job_ix].edited_mass);
    } else {
        let raw = raw_logs(lane, job, raw_top);
        if !has(job.flags, FLAG_OVERRULED) || scratch_word(job.area.is_overruled) != OVERRULED_BY_FORCE {
            logs = raw;
        }
    }
    var listed = 0u;
    if !has_failed(top) {
        let band = Band(WHOLE_ROW.first, all_at(lowest_key_beside(top)));
        listed = shortlist(lane, row_of(job), peaks, highest, job.search.depth, band);
    }
    if lane < job.search.depth {
        let candidate = shortlisted_at(lane);
        let gain = select(BITS_NEG_INF, gain_bits(logs, candidate.key), lane < listed);
        // It has the whole quad, so it can write as it loads.
        scratch[job.area.candidates / 4u + lane] = vec4(candidate.id, gain, 0u, 0u);
    }
    if lane == 0u {
        states[job_ix].kept.status = select(STATUS_OK, STATUS_NAN, top > KEY_INF);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = tasks[group.y].job;
    if lane == 0u {
        atomicStore(&sh_edited_top, KEY_NONE);
        clear_survey();
    }
    clear_shortlist(lane);
    workgroupBarrier();
    list_candidates(lane, job_ix, jobs[job_ix]);
}
