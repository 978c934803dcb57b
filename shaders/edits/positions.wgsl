// `banned_tokens`: (position, token) pairs in `words`.
// import edits/overlay
// import edits/past

fn ban_by_position(lane: u32, job: Job, history: History) {
    for (var i = lane; i < job.banned.count; i += EDIT_LANES) {
        if words[job.banned.at + 2u * i] == output_position(job, history) {
            ban(job, words[job.banned.at + 2u * i + 1u]);
        }
    }
}
