// What the penalties and DRY make of one logit.
// import shared/arithmetic
// import shared/bindings

// A token's occurrences are the times that it counts for frequency and presence, and this flag.
const IS_REPEATED = 1u << 31u;

fn repeated(penalties: Penalties, logit: u32) -> u32 {
    return select(divided(logit, penalties.repetition), scaled(logit, penalties.repetition), has(logit, SIGN_BIT));
}

fn penalized(penalties: Penalties, bits: u32, occurrences: u32) -> u32 {
    let is_on = penalties.repetition.mantissa != 1.0 || penalties.repetition.exponent != 0;
    let scales = is_on && has(occurrences, IS_REPEATED);
    let count = occurrences & ~IS_REPEATED;
    var logit = bits;
    if scales && !has(penalties.ways, PENALTY_SCALES_LAST) {
        logit = repeated(penalties, logit);
    }
    if count != 0u {
        logit = plus(logit, times(bitcast<u32>(-penalties.frequency), bitcast<u32>(f32(count))));
        logit = plus(logit, bitcast<u32>(-penalties.presence));
    }
    if scales && has(penalties.ways, PENALTY_SCALES_LAST) {
        logit = repeated(penalties, logit);
    }
    return logit;
}

fn under_dry(job: Job, bits: u32, verdict: u32) -> u32 {
    let penalty = words[job.repeats.dry_penalties.at + verdict - 1u];
    // An infinite penalty leaves the lowest float, which is no ban.
    return select(plus(bits, penalty), BITS_MAX | SIGN_BIT, penalty == BITS_NEG_INF);
}
