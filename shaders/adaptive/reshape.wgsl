// Adds up adaptive-p's weights by chunk.
// import adaptive/urn
// import filters/reweigh

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if has(jobs[id.y].flags, FLAG_ADAPTIVE) {
        let urn = urn_of(id.y);
        weigh_share(urn, share_of(id.x), urn.job.area.peaks, urn.kept.band.last, urn.job.area.redraws);
    }
}
