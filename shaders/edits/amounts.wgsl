// What the penalties and DRY make of one logit.
// import shared/arithmetic
// import shared/bindings

// A token's occurrences are its count in the output, and this flag.
const IN_PROMPT = 1u << 31u;

fn penalized(penalties: Penalties, bits: u32, count: u32) -> u32 {
    var logit = bits;
    if penalties.repetition.mantissa != 1.0 || penalties.repetition.exponent != 0 {
        logit = select(divided(logit, penalties.repetition), scaled(logit, penalties.repetition), has(logit, SIGN_BIT));
    }
    if count != 0u {
        logit = plus(logit, times(bitcast<u32>(-penalties.frequency), bitcast<u32>(f32(count))));
        logit = plus(logit, bitcast<u32>(-penalties.presence));
    }
    return logit;
}

fn under_dry(job: Job, bits: u32, verdict: u32) -> u32 {
    let penalty = words[job.repeats.dry_penalties.at + verdict - 1u];
    // An infinite penalty leaves the lowest float, which is no ban.
    return select(plus(bits, penalty), BITS_MAX | SIGN_BIT, penalty == BITS_NEG_INF);
}
