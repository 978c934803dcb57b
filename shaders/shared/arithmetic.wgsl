// f32 arithmetic on the bits of finite values. It stops at the largest finite value instead of
// overflowing, takes subnormals as zero, and divides with correct rounding, as WGSL's `/` need not.
// import shared/keys

// value * 2^shift
fn shifted(value: u32, shift: i32) -> u32 {
    let exponent = exponent_of(value) + shift;
    let in_range = (u32(exponent) << MANTISSA_BITS) | (value & MANTISSA);
    let magnitude = select(in_range, BITS_MAX, exponent > HIGHEST_EXPONENT);
    return select((value & SIGN_BIT) | magnitude, 0u, exponent < 1 || exponent_of(value) == 0);
}

fn plus(a: u32, b: u32) -> u32 {
    // The largest are added at a quarter of their size, where no sum overflows.
    let shift = select(0, 2, max(exponent_of(a), exponent_of(b)) > HIGHEST_EXPONENT - 2);
    return shifted(bitcast<u32>(bitcast<f32>(shifted(a, -shift)) + bitcast<f32>(shifted(b, -shift))), shift);
}

fn times(a: u32, b: u32) -> u32 {
    let product = bitcast<f32>((a & MANTISSA) | BITS_ONE) * bitcast<f32>((b & MANTISSA) | BITS_ONE);
    let signed_product = bitcast<u32>(product) | ((a ^ b) & SIGN_BIT);
    let result = shifted(signed_product, exponent_of(a) + exponent_of(b) - 2 * EXPONENT_BIAS);
    return select(result, 0u, min(exponent_of(a), exponent_of(b)) == 0);
}

// Neither may be negative, and b must be normal.
fn over(a: u32, b: u32) -> u32 {
    let divisor = (b & MANTISSA) | IMPLICIT_ONE;
    let smaller = (a & MANTISSA) < (b & MANTISSA);
    let dividend = ((a & MANTISSA) | IMPLICIT_ONE) << u32(smaller);
    // The estimate is a few units too low, so its remainder fits a word and corrects it.
    let estimate = u32(f32(dividend) / f32(divisor) * 0x1p23f) - 8u;
    let remainder = (dividend << 23u) - estimate * divisor;
    let quotient = estimate + (2u * remainder + divisor) / (2u * divisor);
    let result = shifted(bitcast<u32>(f32(quotient)), exponent_of(a) - exponent_of(b) - 23 - i32(smaller));
    return select(result, 0u, exponent_of(a) == 0);
}

// The same sign and mantissa, with an exponent of zero.
fn near_one(a: u32) -> u32 {
    return (a & (SIGN_BIT | MANTISSA)) | BITS_ONE;
}

fn scaled(a: u32, by: Scale) -> u32 {
    let product = times(near_one(a), bitcast<u32>(by.mantissa));
    return select(shifted(product, exponent_of(a) - EXPONENT_BIAS + by.exponent), 0u, exponent_of(a) == 0);
}

fn divided(a: u32, by: Scale) -> u32 {
    let quotient = over(near_one(a) & ~SIGN_BIT, bitcast<u32>(by.mantissa)) | (a & SIGN_BIT);
    return select(shifted(quotient, exponent_of(a) - EXPONENT_BIAS - by.exponent), 0u, exponent_of(a) == 0);
}
