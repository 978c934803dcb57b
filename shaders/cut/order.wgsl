// The order in which a cut takes tokens, and what each adds on the way to its goal.
// import shared/ranks
// import shared/weights

struct Order {
    f: Falloff,
    // A token's deviation is how far its distance is from this.
    centre: f32,
    // Typical-p goes by deviation. The others go by key, which orders deviations from zero too.
    by_deviation: bool,
    // Otherwise each token adds one.
    by_mass: bool,
    // Whether the kept tokens' moment is wanted.
    with_moments: bool,
}

// Four tokens, as an order sees them. Lower places come first, and then lower ids.
struct Placed {
    ids: vec4u,
    places: vec4u,
    distances: vec4f,
    // As bits, which order positive floats.
    deviations: vec4u,
    are_tokens: vec4<bool>,
}

fn placed_by(order: Order, tokens: Tokens) -> Placed {
    let d = pinned4(distances(order.f, tokens.keys));
    let deviations = bitcast<vec4u>(abs(d - order.centre));
    let places = select(~tokens.keys, deviations, order.by_deviation);
    return Placed(tokens.ids, places, d, deviations, tokens.keys != vec4(KEY_NONE));
}

fn amounts_of(order: Order, d: vec4f) -> vec4f {
    return select(vec4(1.0), exp2(-d), order.by_mass);
}
