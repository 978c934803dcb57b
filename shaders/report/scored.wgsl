// The tokens that a job scores.
// import source/row

fn scored_token(job: Job, ix: u32) -> u32 {
    if has(job.flags, FLAG_BUFFER_SCORES) {
        return scored_tokens[job.scores.at + ix * job.scores.stride];
    }
    return words[job.scores.at + ix];
}

// An id outside the vocabulary ranks after every token.
fn raw_rank_of(job: Job, token: u32) -> Rank {
    let key = key_of(raw_row_of(job), min(token, params.vocab - 1u));
    return Rank(select(KEY_NONE, key, token < params.vocab), min(token, params.vocab));
}
