// Reads the row once, and sums up each chunk. An invocation takes whole chunks, with no barrier
// and no atomic.
// import filters/summaries

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = start_job(id);
    let weighs = WEIGHS && has(job.flags, FLAG_WEIGHS);
    let wanted = wanted_at(job.scan_scale, weighs, MOMENTS && has(job.flags, FLAG_MOMENTS));
    let share = share_of(id.x);
    var ix = share.first;
    // This is a `for`. A software driver would take a turn of that even in lanes that have no chunk.
    if ix < share.end {
        loop {
            scan_chunk(job, wanted, ix);
            continuing {
                ix += WEAVE;
                break if ix >= share.end;
            }
        }
    }
}
