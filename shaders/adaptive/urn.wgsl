// Adaptive-p's weights. A kept token's is highest where its probability meets the aim.
// import report/probability

struct Urn {
    job: Job,
    kept: Kept,
    aim: f32,
    // No token's fall is less. Taken off each, it keeps the weights of a flat row from vanishing.
    least_fall: f32,
}

// How far the logits of tokens with these probabilities lie under that of one at the aim.
fn falls(aim: f32, p: vec4f) -> vec4f {
    const WIDTH = 0.3;
    const SHARPNESS = 10.0;
    let d = pinned4(abs(pinned4(p) - aim) * (1.0 / WIDTH));
    return pinned4(pinned4(SHARPNESS * pinned4(d * d)) / (1.0 + d));
}

fn urn_of(job_ix: u32) -> Urn {
    let job = jobs[job_ix];
    let kept = states[job_ix].kept;
    let carried = states[job_ix].carried;
    let aim = saturate(2.0 * job.adaptive.target_prob - pinned(carried.sum / carried.weight));
    let highest = 1.0 / max(kept.mass, 1.0);
    return Urn(job, kept, aim, falls(aim, vec4(min(highest, aim))).x);
}

fn reshaped(urn: Urn, tokens: Tokens) -> vec4f {
    let fall = falls(urn.aim, probabilities(urn.job, urn.kept, tokens));
    let weights = exp2(LOG2_E * pinned4(min(urn.least_fall - fall, vec4(0.0))));
    return select(vec4(0.0), weights, kept_keys(urn.kept, tokens) != vec4(KEY_NONE));
}

fn urn_weights(urn: Urn, quad: u32) -> vec4f {
    return reshaped(urn, quad_tokens(row_of(urn.job), quad));
}
