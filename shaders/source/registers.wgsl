// The quick way through a chunk: its sixteen loads written out, and no key for any token.
// Whatever it cannot take is left to loops over `chunk_tokens`, which are right for any row.
// import source/row
// import shared/weights

// As loaded: see `formats`.
alias Quads = array<vec4u, CHUNK_QUADS>;

const RAW_NEG_INF = select(BITS_NEG_INF, 0xfc000000u, DTYPE == DTYPE_F16);
// The bits under a 16-bit value.
const RAW_SLACK = select(0xffffu, 0u, DTYPE == DTYPE_F32);
// Lower logits, and -inf, become this before they become floats.
const QUICK_FLOOR = select(-0x1p60f, -65504.0, DTYPE == DTYPE_F16);
const RAW_QUICK_FLOOR = select(0xdd800000u, 0xfbff0000u, DTYPE == DTYPE_F16);

// How a chunk's quads are divided between the two ways.
struct Split {
    // Quads that lie wholly in the row. The last of them is loaded again in place of the others.
    whole: u32,
    // A bit for each token that the quick way takes.
    quick: vec2u,
    // A bit for each quad that it does not: those that are patched, and one that the row ends in.
    careful: u32,
}

fn split_of(chunk: Chunk) -> Split {
    let first = quad_of_chunk(chunk.ix, 0u);
    if first + BLOCK_QUADS - WEAVE < params.vocab / 4u {
        return Split(CHUNK_QUADS, chunk.allowed, chunk.patched);
    }
    let whole = (max(params.vocab / 4u, first) - first + WEAVE - 1u) / WEAVE;
    let in_row = vec2(select((1u << (4u * (whole % 8u))) - 1u, 0xffffffffu, whole >= 8u), 0u)
        | vec2(0u, select(0u, (1u << (4u * (whole % 8u))) - 1u, whole >= 8u));
    return Split(whole, chunk.allowed & in_row, chunk.patched | (1u << whole));
}

fn load_chunk(row: Row, ix: u32, split: Split) -> Quads {
    let first = select(quad_of_chunk(ix, 0u), 0u, split.whole == 0u);
    let last = WEAVE * (max(split.whole, 1u) - 1u);
    var quads: Quads;
    for (var nth = 0u; nth < 16u; nth++) { // unrolled
        quads[nth] = load_whole_quad(row.source.start, first + min(WEAVE * nth, last));
    }
    return quads;
}

// The quads, with -inf for each token that is not allowed.
fn masked(loaded: Quads, allowed: vec2u) -> Quads {
    var quads = loaded;
    if EDITS {
        for (var nth = 0u; nth < 16u; nth++) { // unrolled
            let word = bitcast<i32>(allowed[nth / 8u]);
            let kept = bitcast<vec4u>((vec4(word) << (vec4(31u, 30u, 29u, 28u) - 4u * (nth % 8u))) >> vec4(31u));
            quads[nth] = (quads[nth] & kept) | (vec4(RAW_NEG_INF) & ~kept);
        }
    }
    return quads;
}

fn key_of_raw(raw: u32) -> u32 {
    return key_of_bits(widen(DTYPE, vec4(raw)).x);
}

// As signed integers the bits order the positive logits, and as unsigned ones the negative.
fn peak_of(quads: Quads) -> u32 {
    var highest = bitcast<vec4i>(quads[0]);
    var lowest = quads[0];
    for (var nth = 1u; nth < 16u; nth++) { // unrolled
        highest = max(highest, bitcast<vec4i>(quads[nth]));
        lowest = min(lowest, quads[nth]);
    }
    let positive = max(max(highest.x, highest.y), max(highest.z, highest.w));
    return key_of_raw(select(min_of(lowest), bitcast<u32>(positive), positive >= 0));
}

// The raw bits of a negative NaN, or else of the lowest logit if any is negative.
fn deepest_of(quads: Quads) -> u32 {
    var deepest = quads[0];
    for (var nth = 1u; nth < 16u; nth++) { // unrolled
        deepest = max(deepest, quads[nth]);
    }
    return max_of(deepest) & ~RAW_SLACK;
}

fn unpack_upper(word: u32) -> f32 {
    return unpack2x16float(word).y;
}

// A positive NaN or infinity must not be among them.
fn quick_values(raw: vec4u) -> vec4f {
    if DTYPE == DTYPE_F16 {
        let finite = min(raw, vec4(RAW_QUICK_FLOOR | RAW_SLACK));
        let front = vec2(unpack_upper(finite.x), unpack_upper(finite.y));
        return vec4(front, unpack_upper(finite.z), unpack_upper(finite.w));
    }
    return bitcast<vec4f>(min(raw & vec4(~RAW_SLACK), vec4(RAW_QUICK_FLOOR)));
}

// What the quick way weighs with.
struct Slope {
    peak: f32,
    scale: f32,
    // No product can overflow, and QUICK_FLOOR weighs nothing.
    usable: bool,
}

fn slope_of(peak: u32, scale: Scale) -> Slope {
    const TAME = 177u << 23u;
    let tame = (peak - (KEY_ZERO - TAME) <= 2u * TAME) & (abs(scale.exponent) <= 40);
    var slope = Slope(value_of(select(KEY_ZERO, peak, tame)), scale.mantissa * power_of_two(clamp(scale.exponent, -40, 40)), tame);
    if DTYPE == DTYPE_F16 {
        // WGSL lets a driver flush the smallest f16 values as it unpacks them. The stamp keeps
        // the compiler from answering for it.
        let keeps_subnormals = unpack_upper((min(params.stamp, 1u) + 1u) << 16u) > 0.0;
        slope.usable &= keeps_subnormals & ((slope.peak - QUICK_FLOOR) * slope.scale > 64.0);
    }
    return slope;
}

// `abs` costs a GPU nothing, and keeps a compiler from distributing the product.
fn quick_distances(slope: Slope, values: vec4f) -> vec4f {
    return abs(slope.peak - values) * slope.scale;
}
