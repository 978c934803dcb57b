// A job's record in `results`: four words, which `src/results.rs` reads.
// import records

const RESULT_TOKEN = 0u;
const RESULT_STATUS = 1u;
const RESULT_PROB = 2u;
const RESULT_KEPT = 3u;

fn result_at(job: Job) -> u32 {
    return job.result * RESULT_WORDS;
}

fn logprobs_at(job: Job) -> u32 {
    return params.logprobs_at + job.result * params.logprobs_stride;
}

// The stamp tells this encode's records from zeros and from an earlier encode's.
fn stamped(status: u32, finish: u32) -> u32 {
    return (params.stamp << 8u) | (finish << 4u) | status;
}

fn store_result(job: Job, status: u32, token: u32, prob: f32, kept: u32) {
    let at = result_at(job);
    results[at + RESULT_TOKEN] = token;
    results[at + RESULT_STATUS] = stamped(status, FINISH_NONE);
    results[at + RESULT_PROB] = bitcast<u32>(prob);
    results[at + RESULT_KEPT] = kept;
}

// Ends the job. One invocation calls it.
fn conclude(job_ix: u32, status: u32, token: u32, prob: f32, kept: u32) {
    let job = jobs[job_ix];
    states[job_ix].status = status;
    states[job_ix].token = token;
    if job.result != NOWHERE {
        store_result(job, status, token, prob, kept);
    }
    if has(job.flags, FLAG_WRITES_TOKEN) {
        output[params.output_at + job.slot] = token;
    }
}
