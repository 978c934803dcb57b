// One workgroup a job. Replaces its plain draw with adaptive-p's, and moves the average on.
// import adaptive/urn
// import filters/redraw
// import shared/outcome

var<workgroup> sh_redraws: atomic<u32>;

// `p` is the drawn token's probability before it was reshaped.
fn move_average(job_ix: u32, p: f32) {
    let carried = states[job_ix].carried;
    let decayed = pinned4(jobs[job_ix].adaptive.decay * vec2(carried.sum, carried.weight).xyxy).xy;
    store_state(jobs[job_ix], vec3(UNSET, bitcast<vec2u>(vec2(p, 1.0) + decayed)));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = group.y;
    let job = jobs[job_ix];
    if lane == 0u {
        let adapts = has(job.flags, FLAG_ADAPTIVE);
        // An only token stays certain, though its weight may be too small to add up.
        let has_choice = adapts && results[result_at(job) + RESULT_KEPT] > 1u;
        atomicStore(&sh_redraws, u32(has_choice));
        if adapts && !has_choice {
            states[job_ix].reshaped_mass = 0.0;
            move_average(job_ix, 1.0);
        }
    }
    if workgroupUniformLoad(&sh_redraws) != 0u {
        let urn = urn_of(job_ix);
        let weighed_runs = reweighed_runs(lane, job.area.redraws, params.chunks);
        let drawn = draw(lane, urn, weighed_runs, draw_uniform(job));
        if drawn.held {
            let mass = float_of(weighed_runs.running.total);
            states[job_ix].reshaped_mass = mass;
            states[job_ix].token = drawn.token;
            results[result_at(job) + RESULT_TOKEN] = drawn.token;
            results[result_at(job) + RESULT_PROB] = bitcast<u32>(drawn.weight / mass);
            move_average(job_ix, probability_of(job, urn.kept, drawn.token));
        }
    }
}
