// import records

fn draft_token(job: Job, position: u32) -> u32 {
    if has(job.flags, FLAG_BUFFER_DRAFTS) {
        return drafts[job.drafts_at + position * job.draft_stride];
    }
    return words[job.drafts_at + position];
}
