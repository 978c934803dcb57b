// The quick way through a chunk: its sixteen loads written out, and no key for any token.
// Whatever it cannot take is left to loops over `chunk_tokens`, which are right for any row.
// import shared/weights
// import source/row

// As loaded: see `formats`.
alias Quads = array<vec4u, CHUNK_QUADS>;

const RAW_NEG_INF = select(BITS_NEG_INF, 0xfc000000u, DTYPE == DTYPE_F16);
// The bits under a 16-bit value.
const RAW_SLACK = select(0xffffu, 0u, DTYPE == DTYPE_F32);
// Lower logits, and -inf, become this before they become floats.
const QUICK_FLOOR = select(-0x1p60f, -65504.0, DTYPE == DTYPE_F16);
const RAW_QUICK_FLOOR = select(0xdd800000u, 0xfbff0000u, DTYPE == DTYPE_F16);

// It takes chunks whose peaks lie within 2^this of zero.
const QUICK_EXPONENT = 50;

// How a chunk's quads are divided between the two ways.
struct Split {
    // Quads that lie wholly in the row. The last of them is loaded again in place of the others.
    whole: u32,
    // A bit for each token that the quick way takes.
    quick: vec2u,
    // A bit for each quad that it does not: those that are patched, and one that the row ends in.
    careful: u32,
}

fn split_of(row: Row, chunk: Chunk) -> Split {
    let whole = min((row.quads + WEAVE - 1u - quad_of_chunk(chunk.ix, 0u)) / WEAVE, CHUNK_QUADS);
    // Two shifts, since one of 32 places would be taken as none.
    let halves = 2u * vec2(min(whole, 8u), max(whole, 8u) - 8u);
    let in_row = ((vec2(1u) << halves) << halves) - 1u;
    return Split(whole, chunk.allowed & in_row, (chunk.patched | (1u << whole)) & ALL_QUADS);
}

fn count_of(tokens: vec2u) -> u32 {
    return countOneBits(tokens.x) + countOneBits(tokens.y);
}

fn quads_in_row(split: Split) -> u32 {
    return ((2u << split.whole) - 1u) & ALL_QUADS;
}

// If no quad is whole, what it gives is of no use. It may then read past the row, as WGSL allows.
// A loader takes a quad, and how many of its buffer's elements to go beyond that one.
fn load_chunk(row: Row, ix: u32, split: Split) -> Quads {
    const STRIDE = WEAVE * QUAD_STRIDE;
    let last = STRIDE * split.whole - STRIDE;
    var quads: Quads;
    var first = quad_of_chunk(ix, 0u);
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let beyond = min(STRIDE * nth, last);
        quads[nth] = stored_whole_quad(row.source, first, beyond);
        if GUIDES {
            quads[nth] = guided(row.source, quads[nth], stored_whole_quad(unconditional_of(row.source), first, beyond));
        }
        if GUIDES && nth % 4u == 3u {
            first += not_before(max_of(quads[nth]));
        }
    }
    return quads;
}

// How often a quad counts in a sum. Each quad past the row is a copy of the last whole one, and so
// is the sixteenth, which takes all those copies back. The product wraps round, as the sum does.
fn times_counted(split: Split, nth: u32) -> u32 {
    return select(1u, split.whole - (CHUNK_QUADS - 1u), nth == CHUNK_QUADS - 1u);
}

// The quads, with all bits set in each token that is not allowed. That is lower than any logit.
fn masked(loaded: Quads, allowed: vec2u) -> Quads {
    var quads = loaded;
    if EDITS {
        for (var nth = 0u; nth < 16u; nth++) { // unrolled
            let banned = bitcast<i32>(~allowed[nth / 8u]);
            let at = 4u * (nth % 8u);
            // One bit of a signed word comes out as 0 or -1.
            let front = vec2(extractBits(banned, at, 1u), extractBits(banned, at + 1u, 1u));
            let back = vec2(extractBits(banned, at + 2u, 1u), extractBits(banned, at + 3u, 1u));
            quads[nth] |= bitcast<vec4u>(vec4(front, back));
        }
    }
    return quads;
}

fn key_of_raw(raw: u32) -> u32 {
    let magnitude = widen(DTYPE, vec4(raw & ~SIGN_BIT)).x;
    let negative = bitcast<u32>(bitcast<i32>(raw) >> 31u);
    return (magnitude ^ negative) + (KEY_ZERO - negative);
}

// As signed integers the bits order the positive logits, and as unsigned ones the negative.
fn peak_of(quads: Quads) -> u32 {
    var positive = -1i;
    var negative = RAW_NEG_INF;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        let raw = quads[nth];
        let as_signed = bitcast<vec4i>(raw);
        positive = max(max(max(max(positive, as_signed.x), as_signed.y), as_signed.z), as_signed.w);
        negative = min(min(min(min(negative, raw.x), raw.y), raw.z), raw.w);
    }
    return key_of_raw(select(negative, bitcast<u32>(positive), positive >= 0));
}

// The raw bits of a negative NaN, or else of the lowest logit if any is negative.
fn deepest_of(quads: Quads) -> u32 {
    var deepest = 0u;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        deepest = max(max(max(max(deepest, quads[nth].x), quads[nth].y), quads[nth].z), quads[nth].w);
    }
    return deepest;
}

fn unpack_upper(word: u32) -> f32 {
    return unpack2x16float(word).y;
}

// A positive NaN or infinity must not be among them. `after` is zero: see `not_before`.
fn quick_values(raw: vec4u, after: u32) -> vec4f {
    if DTYPE == DTYPE_F16 {
        let finite = min(raw, vec4(RAW_QUICK_FLOOR | RAW_SLACK | after));
        let front = vec2(unpack_upper(finite.x), unpack_upper(finite.y));
        return vec4(front, unpack_upper(finite.z), unpack_upper(finite.w));
    }
    return bitcast<vec4f>(min(raw & vec4(~RAW_SLACK), vec4(RAW_QUICK_FLOOR | after)));
}

// What the quick way weighs with. Between its two keys no product can overflow, and QUICK_FLOOR
// weighs nothing.
struct Slope {
    scale: f32,
    lowest_peak: u32,
    highest_peak: u32,
}

fn slope_of(scale: Scale) -> Slope {
    // The bits of 2^QUICK_EXPONENT, and of 2^15, beyond which an f16 comes too near its QUICK_FLOOR.
    const TAME = u32(EXPONENT_BIAS + QUICK_EXPONENT) << MANTISSA_BITS;
    const TAME_F16 = u32(EXPONENT_BIAS + 15) << MANTISSA_BITS;
    var slope = Slope(scale.mantissa * power_of_two(clamp(scale.exponent, -40, 40)), KEY_ZERO - TAME, KEY_ZERO + TAME);
    var usable = abs(scale.exponent) <= 40;
    if DTYPE == DTYPE_F16 {
        slope.lowest_peak = KEY_ZERO - TAME_F16;
        // WGSL lets a driver flush the smallest f16 values as it unpacks them. The stamp keeps
        // the compiler from answering for it.
        usable &= (scale.exponent >= -8) & (unpack_upper((min(params.stamp, 1u) + 1u) << 16u) > 0.0);
    }
    slope.highest_peak = select(KEY_NONE, slope.highest_peak, usable);
    return slope;
}

fn suits(slope: Slope, peak: u32) -> bool {
    return (peak >= slope.lowest_peak) & (peak <= slope.highest_peak);
}

// `abs` costs a GPU nothing, and keeps a compiler from distributing the product.
fn quick_distances(slope: Slope, peak: u32, values: vec4f) -> vec4f {
    return abs(value_of(peak) - values) * slope.scale;
}
