// The tokens before a job's own: its history, then the drafts that lead to its position.
// import history/history

fn past_length(job: Job, history: History) -> u32 {
    return history.length + job.draft.depth;
}

// Its own token's place in the output.
fn output_position(job: Job, history: History) -> u32 {
    return history.output_length + job.draft.depth;
}

fn draft_token(job: Job, depth: u32) -> u32 {
    var nth = depth;
    if has(job.flags, FLAG_TREE) {
        nth = words[job.draft.path + depth];
    }
    if has(job.flags, FLAG_BUFFER_DRAFTS) {
        return drafts[job.draft.at + nth * job.draft.stride];
    }
    return words[job.draft.at + nth];
}

fn past_token(job: Job, history: History, position: u32) -> u32 {
    if position >= history.length {
        return draft_token(job, position - history.length);
    }
    return history_token(job, position);
}

// How many of the latest tokens DRY or the n-gram ban may act on.
fn shifts_of(job: Job, history: History) -> u32 {
    return min(past_length(job, history), select(job.repeats.dry_window, NOWHERE, job.repeats.ngram != 0u));
}

// A span is the neighbouring tokens that share a word, with a bit for each that has a verdict.
// Few have one, so `edit` need not visit them all. A short past has short spans, to fill the lanes.
fn span_of(shifts: u32) -> u32 {
    return clamp((shifts + LANES - 1u) / LANES, 1u, 32u);
}
