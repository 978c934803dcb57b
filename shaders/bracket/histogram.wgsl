// A histogram of the probe, in the order in which an action takes tokens: the likeliest, or the most
// typical, come into the first bins. Each probed token stands for sixteen.
// import bracket/probe
// import filters/shortlist
// import filters/thresholds

const BINS = 4u * FRONT_LANES;
// Most tokens lie beyond the last bin. They are spread over the rest, or neighbouring lanes would queue for one.
const OVERFLOW_BINS = 32u;
const LAST_BIN = BINS - OVERFLOW_BINS;
// The weight that the action drops comes to this in the bins.
const DROPPED_UNITS = 0x1p21f;
// A token adds at most about three times that, which is enough to cross the goal alone. The number is
// odd, since 2,048 tokens of a round one would wrap a bin round to zero.
const MOST_UNITS = 6250003.0;
// Typical-p may drop the heaviest tokens, which a probe sees badly. So many come from a shortlist.
const EXACT_HEAD = 64u;

var<workgroup> sh_bins: array<atomic<u32>, BINS>;

// How tokens are put into bins, and what they add there.
struct Binning {
    f: Falloff,
    // A token's deviation is how far its distance is from this.
    centre: f32,
    // The width of a bin in deviation, and the bins in a unit of it.
    width: f32,
    bins_per_unit: f32,
    // For each unit of weight or, unless it goes by mass, for each token.
    by_mass: bool,
    units: f32,
    // Unless it is KEY_NONE, the bins part the tokens of this key by id, and the first bin and the
    // last take all other tokens.
    tied_key: u32,
}

// The log2 of the ids in a bin of ties: whole blocks, for which `gather` has a quick way.
fn tied_shift() -> u32 {
    return firstLeadingBit((params.vocab / (LAST_BIN - 1u)) | (BLOCK_TOKENS - 1u)) + 1u;
}

// `d` must be pinned.
fn deviations_of(binning: Binning, d: vec4f) -> vec4f {
    return abs(d - binning.centre);
}

fn deviation_of(binning: Binning, key: u32) -> f32 {
    return deviations_of(binning, vec4(pinned(distance_of(binning.f, key)))).x;
}

fn bins_by_deviation(binning: Binning, deviations: vec4f, last_bin: u32) -> vec4u {
    return rounded(min(deviations * binning.bins_per_unit, vec4(f32(last_bin))));
}

fn bins_of(lane: u32, binning: Binning, tokens: Tokens, deviations: vec4f) -> vec4u {
    let last_bin = LAST_BIN + lane % OVERFLOW_BINS;
    var bins = bins_by_deviation(binning, deviations, last_bin);
    if binning.tied_key != KEY_NONE {
        let others = select(vec4(0u), vec4(last_bin), deviations > vec4(deviation_of(binning, binning.tied_key)));
        bins = select(others, 1u + (tokens.ids >> vec4(tied_shift())), tokens.keys == vec4(binning.tied_key));
    }
    return bins;
}

// The deviations at which these bins start. Each lies around its own multiple of the width.
fn starts_of(binning: Binning, bins: vec4u) -> vec4f {
    var starts = pinned4(pinned4(max(vec4f(vec4i(bins)) - 0.5, vec4(0.0))) * binning.width);
    if binning.tied_key != KEY_NONE {
        starts = vec4(deviation_of(binning, binning.tied_key));
    }
    return starts;
}

// What so many tokens add, at each of these distances.
fn units_of(binning: Binning, tokens: f32, d: vec4f) -> vec4f {
    return exp2(-d * f32(binning.by_mass)) * pinned(tokens * binning.units);
}

fn units_at(binning: Binning, d: vec4f) -> vec4f {
    return pinned4(units_of(binning, 1.0, d));
}

// Whether a lane has an `nth` quad to load beside its `first`.
fn is_probed(first: u32, nth: u32) -> bool {
    return nth == 0u || (nth < PROBE_LOADS && first + nth * LANES < params.chunks);
}

// It leaves out those that are not between the two keys, for which `rough_distances` must hold.
fn add_to_histogram(lane: u32, binning: Binning, logits: Logits, keys: vec2u, standing_for: f32) {
    let is_between = logits.tokens.keys - keys.x <= vec4(keys.y - keys.x);
    let d = pinned4(rough_distances(binning.f, select(vec4(bits_of_key(keys.y)), logits.bits, is_between)));
    let bins = bins_of(lane, binning, logits.tokens, deviations_of(binning, d));
    let units = rounded(min(units_of(binning, standing_for, d), vec4(MOST_UNITS)));
    for (var i = 0u; i < 4u; i++) { // unrolled
        // In place of a branch, a token that is left out adds nothing, to a bin of its lane's own.
        atomicAdd(&sh_bins[select(lane, bins[i], is_between[i])], select(0u, units[i], is_between[i]));
    }
}

// A barrier must follow.
fn clear_histogram(lane: u32) {
    for (var nth = 0u; nth < 4u; nth++) { // unrolled
        if nth * LANES < BINS {
            atomicStore(&sh_bins[(lane + nth * LANES) % BINS], 0u);
        }
    }
}

// The shortlist has the band's first `exact` tokens, and the probe stands for the others.
fn fill_histogram(lane: u32, row: Row, band: Band, binning: Binning, exact: u32) {
    let keys = vec2(clamp(band.last.key, binning.f.floor_key, binning.f.ceiling_key), binning.f.ceiling_key);
    var probed = band;
    if LISTS && exact != 0u {
        let last = shortlisted_at(exact - 1u);
        probed.first = Rank(last.key, last.id + 1u);
        if lane < exact {
            let mine = shortlisted_at(lane);
            let alone = Tokens(vec4(mine.key, vec3(KEY_NONE)), vec4(mine.id));
            add_to_histogram(lane, binning, Logits(alone, bits_of_keys(alone.keys)), keys, 1.0);
        }
    }
    let ends_among_ties = (probed.first.id != 0u) | (probed.last.id != LAST_ID);
    for (var first = lane; first < params.chunks; first += PROBE_LOADS * LANES) {
        var loaded: array<Probed, 5>;
        for (var nth = 0u; nth < 5u; nth++) { // unrolled
            if is_probed(first, nth) {
                loaded[nth] = load_probed(row, first + nth * LANES);
            }
        }
        for (var nth = 0u; nth < 5u; nth++) { // unrolled
            if is_probed(first, nth) {
                var logits = logits_of(row, loaded[nth]);
                if ends_among_ties {
                    logits.tokens = within(logits.tokens, probed);
                }
                add_to_histogram(lane, binning, logits, keys, f32(PROBED_ONE_IN));
            }
        }
    }
}
