// Dynamic temperature: from `low` where one token is certain, to `low + span` where all are alike.
//
// A peaked row's entropy can be far smaller than any float, and a small exponent still makes much
// of it. So the first token is set apart, the rest are weighed from the second, and the entropy and
// the temperature are carried as logarithms or with an exponent of their own.
// import shared/arithmetic
// import shared/weights

// An f64 has no room for less than 2^this, and the contract is what an f64 gives.
const F64_UNDERFLOW = -1075.0;

// The survivors at a temperature of 1.
struct Field {
    first_key: u32,
    second_key: u32,
    // Of all but the first, measured from the second.
    rest: Totals,
}

// log2(1 + r) / r. Near zero `log2` is only right to so many places, so there it takes a series.
fn log2_1p_over(r: f32) -> f32 {
    let inverse = pinned(1.0 / (2.0 + r));
    let z = pinned(r * inverse);
    let zz = pinned(z * z);
    var series = 1.0 / 7.0;
    series = pinned(pinned(series * zz) + 1.0 / 5.0);
    series = pinned(pinned(series * zz) + 1.0 / 3.0);
    series = pinned(pinned(series * zz) + 1.0);
    return pinned(select(log2(1.0 + r) / max(r, 0.5), pinned(2.0 * LOG2_E * inverse) * series, r < 0.5));
}

// The log2 of the entropy over that of as many equal tokens, or F64_UNDERFLOW if it is none.
fn log2_entropy_share(field: Field, least_tokens: u32) -> f32 {
    let gap = pinned(distance_of(falloff_up_to(field.first_key, NATURAL_SCALE, 12), field.second_key));
    // The rest weigh r beside the first, and the entropy in bits is r times `factor`.
    let r = pinned(field.rest.mass * exp2(-min(gap, 100.0)));
    let factor = log2_1p_over(r) + pinned(pinned(gap + field.rest.mean) / pinned(1.0 + r));
    let most = precise_log2(f32(max(max(field.rest.count, 1u) + 1u, least_tokens)));
    let log2_share = precise_log2(pinned(pinned(field.rest.mass * factor) / most)) - gap;
    return select(min(pinned(log2_share), 0.0), -BOUNDLESS, field.rest.count == 0u || -gap < F64_UNDERFLOW);
}

struct Heat {
    scale: Scale,
    // The temperature is zero.
    is_greedy: bool,
}

// The mantissa of a number in units of 2^exponent, which must be no less than its own.
fn mantissa_under(number: Scale, exponent: i32) -> f32 {
    return number.mantissa * power_of_two(max(number.exponent - exponent, -64));
}

fn heat_of(dynamic: DynamicTemperature, field: Field) -> Heat {
    const LEAST_TEMPERATURE = -149;
    let log2_share = log2_entropy_share(field, dynamic.least_tokens);
    // Zero to any power but zero is zero.
    let is_none = log2_share == -BOUNDLESS && dynamic.exponent != 0.0;
    let log2_power = select(max(pinned(dynamic.exponent * log2_share), -2048.0), -2048.0, is_none);
    let whole = floor(log2_power);
    let mantissa = pinned(dynamic.span.mantissa * exp2(log2_power - whole));
    let rise = Scale(dynamic.span.exponent + i32(whole), mantissa);

    let exponent = max(rise.exponent, dynamic.low.exponent);
    let sum = bitcast<u32>(mantissa_under(rise, exponent) + mantissa_under(dynamic.low, exponent));
    // The temperature is the sum's mantissa times 2^this.
    let power = exponent + exponent_of(sum) - EXPONENT_BIAS;
    let divisor = select((sum & MANTISSA) | BITS_ONE, BITS_ONE, power < LEAST_TEMPERATURE);
    let quotient = over(bitcast<u32>(f32(LOG2_E)), divisor);
    let scale_exponent = exponent_of(quotient) - EXPONENT_BIAS - max(power, LEAST_TEMPERATURE);
    let is_zero = min(log2_power, f32(power)) < F64_UNDERFLOW && dynamic.low.mantissa == 0.0;
    return Heat(Scale(scale_exponent, bitcast<f32>((quotient & MANTISSA) | BITS_ONE)), is_zero);
}
