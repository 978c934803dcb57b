// A job is a list of actions, which `src/stages/` makes from its request. `Progress.action` is the next.
// import shared/bindings

// After a dynamic temperature the host cannot know the scale, and leaves it zero.
fn scale_of(action: Action, progress: Progress) -> Scale {
    let is_known = action.scale.mantissa != 0.0;
    let exponent = select(progress.scale.exponent, action.scale.exponent, is_known);
    return Scale(exponent, select(progress.scale.mantissa, action.scale.mantissa, is_known));
}

// From this distance on, every token that is less typical comes later in rank order: the mean is at most 20.
const RANKED_DISTANCE = 48.0;

fn marks(action: Action) -> bool {
    return MIN_KEEP && has(action.flags, ACTION_MARKS);
}

fn heeds_min_keep(action: Action) -> bool {
    return MIN_KEEP && has(action.flags, ACTION_HEEDS_MIN_KEEP);
}

// Whether it may drop the likeliest tokens.
fn drops_top(action: Action) -> bool {
    return ((action.kind == ACTION_TYPICAL_P) | (action.kind == ACTION_XTC)) & !marks(action);
}

// Whether its cutoff is where a sum of weights reaches a goal. The other cuts count tokens.
fn cuts_by_mass(action: Action) -> bool {
    return ((action.kind == ACTION_TOP_P) | (action.kind == ACTION_TYPICAL_P)) & !marks(action);
}

// Whether it finds its cutoff among undecided tokens.
fn cuts(action: Action) -> bool {
    return cuts_by_mass(action) | (action.kind == ACTION_TOP_K) | (action.kind == ACTION_XTC) | marks(action);
}

// Whether `gather` makes a pass for it.
fn gathers(action: Action) -> bool {
    return (cuts(action) & !has(action.flags, ACTION_SEARCHES_ROW)) | (action.kind == ACTION_MEASURE);
}
