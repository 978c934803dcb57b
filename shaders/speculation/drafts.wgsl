// import shared/bindings

fn draft_token(job: Job, position: u32) -> u32 {
    if has(job.flags, FLAG_BUFFER_DRAFTS) {
        return drafts[job.draft.at + position * job.draft.stride];
    }
    return words[job.draft.at + position];
}
