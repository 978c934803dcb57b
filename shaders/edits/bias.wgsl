// `logit_bias`: (token, value) pairs in `words`, each token once.
// import edits/overlay
// import shared/arithmetic

fn mark_biases(lane: u32, job: Job) {
    for (var i = lane; i < job.biases.count; i += EDIT_LANES) {
        let token = words[job.biases.at + 2u * i];
        if words[job.biases.at + 2u * i + 1u] == BITS_NEG_INF {
            ban(job, token);
        } else {
            mark(job, token);
        }
    }
}

fn apply_biases(lane: u32, job: Job) {
    for (var i = lane; i < job.biases.count; i += EDIT_LANES) {
        let bias = words[job.biases.at + 2u * i + 1u];
        if bias != BITS_NEG_INF {
            let cell = cell_of(job, words[job.biases.at + 2u * i]);
            let key = patched_key(job, cell);
            replace_logit(job, cell, key, plus(bits_of_key(key), bias));
        }
    }
}
