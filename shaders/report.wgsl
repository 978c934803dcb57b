// One workgroup a job. After a REPORT scan, writes the drawn token's logprob and rank, the number
// of top logprobs, and then each as (token, logprob).
// import outcome
// import shortlist
// import survey

var<workgroup> sh_status: u32;

fn logprob_bits(nats: Falloff, key: u32, log_mass: f32) -> u32 {
    return select(bitcast<u32>(0.0 - distance_of(nats, key) - log_mass), BITS_NEG_INF, key < nats.lowest_key);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    if lane == 0u {
        sh_status = states[job_ix].status;
    }
    let status = workgroupUniformLoad(&sh_status);
    if has(job.flags, FLAG_LOGPROBS) && status == STATUS_OK {
        let scale = reported_scale(job);
        // Exactly 1 for raw logprobs.
        let nats_scale = Scale(scale.exponent, select(scale.mantissa * LN_2, 1.0, has(job.flags, FLAG_RAW_LOGPROBS)));
        let row = reported_row(job, states[job_ix].band);
        clear_totals(lane);
        let best = best_peak(lane, job.area);
        let top = top_key(best);
        total_chunks(lane, job.area, falloff(top, scale));
        var listed = 0u;
        if job.top_logprobs != 0u {
            listed = shortlist(lane, row, best, job.top_logprobs, row_end(top));
        }

        // Unlike a weight, a logprob is wanted however far from the top it lies.
        let nats = falloff_up_to(top, nats_scale, 126);
        let log_mass = log(float_of(wide_total(TOTAL_MASS)));
        let at = logprobs_at(job);
        if lane == 0u {
            results[at] = logprob_bits(nats, key_of(row, states[job_ix].token), log_mass);
            results[at + 1u] = atomicLoad(&sh_totals[TOTAL_COUNT]) + 1u;
            results[at + 2u] = listed;
        }
        if lane < listed {
            let token = sh_shortlist[lane];
            results[at + LOGPROBS_HEADER + 2u * lane] = token.y;
            results[at + LOGPROBS_HEADER + 2u * lane + 1u] = logprob_bits(nats, token.x, log_mass);
        }
    }
}
