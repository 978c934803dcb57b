// One workgroup a beam, after `scan`. A search's repetition penalty multiplies a logprob, which rests on the
// whole row. So `edit` leaves the penalties and DRY to this kernel, which reads the patched chunks again.
// import edits/amounts
// import report/logprobs
// import rules/chunks

// `origin` is the logit whose logprob is zero.
fn penalize_cell(job: Job, cell: u32, origin: u32) {
    let key = scratch[job.area.patches + cell];
    if key != KEY_NONE && key < KEY_INF {
        var logit = bits_of_key(key);
        let occurrences = scratch[job.area.occurrences + cell];
        if occurrences != 0u {
            logit = plus(origin, penalized(job.penalties, plus(logit, origin ^ SIGN_BIT), occurrences));
        }
        if has(job.flags, FLAG_MATCHES) && scratch[job.area.dry_verdicts + cell] != 0u {
            logit = under_dry(job, logit, scratch[job.area.dry_verdicts + cell]);
        }
        scratch[job.area.patches + cell] = key_of_bits(logit);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job = jobs[tasks[group.y].job];
    if lane == 0u {
        clear_survey();
    }
    workgroupBarrier();
    let logs = raw_logs(lane, job, top_of(highest_peak(lane, job.area.raw_peaks)));
    let is_finite = logs.top != KEY_NONE && logs.top < KEY_INF;
    let origin = select(0u, plus(bits_of_key(logs.top), bitcast<u32>(logs.log_mass)), is_finite);
    for (var ix = lane; ix < params.chunks; ix += LANES) {
        let chunk = open_chunk(first_row_of(job), ix);
        if chunk.patched != 0u {
            for (var nth = 0u; nth < 4u * countOneBits(chunk.patched); nth++) {
                penalize_cell(job, 4u * chunk.first_patch + nth, origin);
            }
            sum_up_again(job, chunk);
        }
    }
}
