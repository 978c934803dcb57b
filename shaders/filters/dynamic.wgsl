// Dynamic temperature: from `low` where one token is certain, to `high` where all are alike.
// import shared/weights

// The totals are at a temperature of 1.
fn entropy_share(totals: Totals) -> f32 {
    return saturate((log2(totals.mass) + totals.mean) / log2(f32(max(totals.count, 2u))));
}

fn dynamic_scale(dynamic: DynamicTemperature, totals: Totals) -> Scale {
    let share = entropy_share(totals);
    let raised = select(exp2(max(dynamic.exponent * log2(max(share, 1e-30)), -120.0)), f32(dynamic.exponent == 0.0), share == 0.0);
    let temperature = bitcast<u32>(max(dynamic.low + (dynamic.high - dynamic.low) * raised, 0x1p-120f));
    let mantissa = LOG2_E / bitcast<f32>((temperature & 0x007fffffu) | 0x3f800000u);
    let exponent = 127 - i32(temperature >> 23u);
    return Scale(exponent - i32(mantissa < 1.0), select(mantissa, 2.0 * mantissa, mantissa < 1.0));
}

// How far from the top a token may lie. A temperature of exactly zero is greedy, and takes the
// other tokens to have no probability even in f64. The sums here cannot tell none from very
// little, so just the tokens that have none are dropped.
fn dynamic_reach(dynamic: DynamicTemperature, totals: Totals) -> f32 {
    const F64_UNDERFLOW = 1075.0;
    return select(BOUNDLESS, F64_UNDERFLOW, dynamic.low == 0.0 && dynamic.exponent != 0.0 && entropy_share(totals) == 0.0);
}
