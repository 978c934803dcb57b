// A job is a list of steps, which `src/stages/` makes from its request. `State.step` is the next.
// import shared/bindings

// After a dynamic temperature the host cannot know the scale, and leaves it zero.
fn scale_of(step: Step, state: State) -> Scale {
    let known = step.scale.mantissa != 0.0;
    return Scale(select(state.scale.exponent, step.scale.exponent, known), select(state.scale.mantissa, step.scale.mantissa, known));
}

// Whether it finds its cutoff among undecided tokens.
fn cuts(step: Step) -> bool {
    return has((1u << STEP_TOP_K) | (1u << STEP_TOP_P) | (1u << STEP_TYPICAL_P) | (1u << STEP_XTC), 1u << step.kind);
}

fn gathers(step: Step) -> bool {
    return cuts(step) | (step.kind == STEP_MEASURE);
}

// Whether it may drop the likeliest tokens.
fn drops_top(step: Step) -> bool {
    return (step.kind == STEP_TYPICAL_P) | (step.kind == STEP_XTC);
}

// Whether its cutoff is where a sum of weights reaches a goal. The others count tokens.
fn cuts_by_mass(step: Step) -> bool {
    return (step.kind == STEP_TOP_P) | (step.kind == STEP_TYPICAL_P);
}

// Where the peaks of the band's own tokens are. They are the row's until a step drops its top.
fn band_peaks(job: Job, state: State) -> u32 {
    return job.area + select(params.peaks_at, params.band_peaks_at, state.rebased != 0u);
}
