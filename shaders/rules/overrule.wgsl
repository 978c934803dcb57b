// One workgroup a job, after `scan`. A forced token or a timestamp rule bans most of a row, so these
// rules correct the overlay and the chunks' summaries, and the pass over the row need not know of them.
// import filters/survey
// import rules/forced
// import rules/timestamps

// For logprobs after the edits, from the sums that `scan` made at their temperature.
fn note_edited_mass(lane: u32, job_ix: u32, job: Job) {
    workgroupBarrier();
    if lane == 0u {
        clear_survey();
    }
    storageBarrier();
    workgroupBarrier();
    let f = falloff(top_of(highest_peak(lane, job.area.peaks)), job.scan_scale);
    add_to_mass(mass_of_chunks(lane, job.area.peaks, job.area.weights, f));
    workgroupBarrier();
    if lane == 0u {
        states[job_ix].edited_mass = max(float_of(surveyed_mass()), 1.0);
    }
}

fn overrule(lane: u32, job: Job) {
    if lane == 0u {
        clear_survey();
        clear_forced();
        clear_timestamps();
    }
    workgroupBarrier();
    let history = history_of(job);
    let forced = forced_tokens(lane, job, history);
    let has_timestamps = job.timestamps.begin != 0u;
    if lane == 0u {
        scratch[job.area.is_overruled] = select(u32(has_timestamps), OVERRULED_BY_FORCE, forced.count != 0u);
    }
    if forced.count != 0u {
        force(lane, job, forced);
    }
    if forced.count == 0u && has_timestamps {
        follow_timestamps(lane, job, history);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    if has(job.flags, FLAG_OVERRULED) {
        overrule(lane, job);
    }
    if has(job.flags, FLAG_EDITED_LOGPROBS) {
        note_edited_mass(lane, job_ix, job);
    }
}
