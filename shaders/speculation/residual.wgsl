// Adds up the residual by chunk, in the area of the request's first job.
// import filters/reweigh
// import speculation/urn

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let lead = tasks[id.y].job;
    let acceptance = states[lead].acceptance;
    if acceptance.ending == ENDING_RESIDUAL {
        let urn = urn_at(lead + acceptance.accepted);
        weigh_share(urn, share_of(id.x), urn.job.area.peaks, urn.kept.band.last, jobs[lead].area.redraws);
    }
}
