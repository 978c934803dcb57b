// The tokens before a job's own: its history, then the drafts before its position.
// import history/history
// import speculation/drafts

fn past_length(job: Job, history: History) -> u32 {
    return history.length + job.draft.position;
}

fn past_token(job: Job, history: History, position: u32) -> u32 {
    if position >= history.length {
        return draft_token(job, position - history.length);
    }
    if has(job.flags, FLAG_SEQUENCE) {
        return sequences[entry_at(job.history.at, position)];
    }
    return words[job.history.at + position];
}
