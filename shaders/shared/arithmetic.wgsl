// f32 arithmetic on the bits of finite values. It stops at the largest finite value instead of
// overflowing, takes subnormals as zero, and divides with correct rounding, as WGSL's `/` need not.
// import shared/keys

// value * 2^shift
fn shifted(value: u32, shift: i32) -> u32 {
    let exponent = exponent_of(value) + shift;
    let magnitude = select((u32(exponent) << 23u) | (value & MANTISSA), BITS_MAX, exponent > 254);
    return select((value & SIGN_BIT) | magnitude, 0u, exponent < 1 || exponent_of(value) == 0);
}

fn plus(a: u32, b: u32) -> u32 {
    let shift = select(0, 2, max(exponent_of(a), exponent_of(b)) > 252);
    return shifted(bitcast<u32>(bitcast<f32>(shifted(a, -shift)) + bitcast<f32>(shifted(b, -shift))), shift);
}

fn times(a: u32, b: u32) -> u32 {
    let product = bitcast<f32>((a & MANTISSA) | BITS_ONE) * bitcast<f32>((b & MANTISSA) | BITS_ONE);
    let signed_product = bitcast<u32>(product) | ((a ^ b) & SIGN_BIT);
    let scaled = shifted(signed_product, exponent_of(a) + exponent_of(b) - 254);
    return select(scaled, 0u, min(exponent_of(a), exponent_of(b)) == 0);
}

// Both must be positive, and b normal.
fn over(a: u32, b: u32) -> u32 {
    let divisor = (b & MANTISSA) | (MANTISSA + 1u);
    let smaller = (a & MANTISSA) < (b & MANTISSA);
    let dividend = ((a & MANTISSA) | (MANTISSA + 1u)) << u32(smaller);
    // The estimate is a few units out, so its remainder fits a word and corrects it.
    let estimate = u32(f32(dividend) / f32(divisor) * 0x1p23f) - 8u;
    let remainder = (dividend << 23u) - estimate * divisor;
    let quotient = estimate + (2u * remainder + divisor) / (2u * divisor);
    let scaled = shifted(bitcast<u32>(f32(quotient)), exponent_of(a) - exponent_of(b) - 23 - i32(smaller));
    return select(scaled, 0u, exponent_of(a) == 0);
}
