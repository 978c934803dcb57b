// What one workgroup learns about a whole row from its chunks' summaries.
// import scratch
// import shared/ranks
// import shared/weights

// The chunks that one load of four words in every lane covers.
const LOAD_CHUNKS = 4u * LANES;

var<workgroup> sh_top: atomic<u32>;
var<workgroup> sh_count: atomic<u32>;
var<workgroup> sh_mass: array<atomic<u32>, 2>;
var<workgroup> sh_moment: array<atomic<u32>, 2>;

// One lane calls it, and a barrier must follow.
fn clear_survey() {
    atomicStore(&sh_top, KEY_NONE);
    atomicStore(&sh_count, 0u);
    for (var half = 0u; half < 2u; half++) { // unrolled
        atomicStore(&sh_mass[half], 0u);
        atomicStore(&sh_moment[half], 0u);
    }
}

// The highest of this lane's peaks.
fn highest_peak(lane: u32, peaks: u32) -> u32 {
    var highest = vec4(KEY_NONE);
    for (var first = 4u * lane; first < params.chunks; first += LOAD_CHUNKS) {
        highest = max(highest, four_words(peaks + first));
    }
    return max_of(highest);
}

// The highest key that any lane brings.
fn top_of(key: u32) -> u32 {
    if key != KEY_NONE {
        atomicMax(&sh_top, key);
    }
    return workgroupUniformLoad(&sh_top);
}

// Of some tokens, measured from the top.
struct Weighed {
    mass: Wide,
    moment: Wide,
    count: u32,
}

// A chunk's sums are measured from its own peak. This takes them to the top's scale.
struct Rescaling {
    // The peaks' distances from the top, and what one of the chunks' units weighs.
    distances: vec4f,
    units: vec4f,
}

fn rescaling_of(f: Falloff, peaks: vec4u) -> Rescaling {
    // A chunk weighs nothing unless its peak is sure to survive `wide_of`, so that a draw which
    // lands in it finds a token there.
    const FARTHEST = f32(WIDE_FRACTION_BITS - 1);
    let d = pinned4(distances(f, peaks));
    return Rescaling(d, select(vec4(0.0), exp2(-d) * (1.0 / CHUNK_ONE), d <= vec4(FARTHEST)));
}

fn rescaled(rescaling: Rescaling, sums: vec4u) -> vec4f {
    return pinned4(rescaling.units * vec4f(vec4i(sums)));
}

// Of four neighbouring chunks. Past the row they weigh nothing.
struct Summaries {
    peaks: vec4u,
    weights: vec4u,
}

fn load_summaries(peaks: u32, weights: u32, first: u32) -> Summaries {
    var summaries: Summaries;
    if first < params.chunks {
        summaries = Summaries(four_words(peaks + first), four_words(weights + first));
    }
    return summaries;
}

fn mass_of(summaries: Summaries, f: Falloff) -> Wide {
    return wide_sum(rescaled(rescaling_of(f, summaries.peaks), summaries.weights));
}

// The weight of this lane's chunks. They are loaded a turn ahead, so that it has work while they come.
fn mass_of_chunks(lane: u32, peaks: u32, weights: u32, f: Falloff) -> Wide {
    var mass = WIDE_ZERO;
    var ahead = load_summaries(peaks, weights, 4u * lane);
    for (var first = 4u * lane; first < params.chunks; first += LOAD_CHUNKS) {
        let summaries = ahead;
        ahead = load_summaries(peaks, weights, first + LOAD_CHUNKS);
        mass = wide_add(mass, mass_of(summaries, f));
    }
    return mass;
}

// A chunk counts its tokens as if its own peak were the top, but beside +inf nothing else counts.
fn count_beside_top(counts: vec4u, peaks: vec4u, f: Falloff) -> u32 {
    return sum_of(select(vec4(0u), counts, peaks >= vec4(f.lowest_key)));
}

// Adds all three sums of four chunks, from `first` on, which have these peaks.
fn weighed_with(so_far: Weighed, area: Area, first: u32, peaks: vec4u, f: Falloff) -> Weighed {
    let rescaling = rescaling_of(f, peaks);
    let masses = rescaled(rescaling, four_words(area.weights + first));
    // A token's distance from the top is its peak's, and then its own from that peak.
    let to_peaks = wide_sum(masses * rescaling.distances);
    let from_peaks = wide_sum(rescaled(rescaling, four_words(area.moments + first)));
    return Weighed(
        wide_add(so_far.mass, wide_sum(masses)),
        wide_add(so_far.moment, wide_add(to_peaks, from_peaks)),
        so_far.count + count_beside_top(four_words(area.counts + first), peaks, f),
    );
}

// All three sums of this lane's chunks, which only the filters that need the entropy ask for.
fn weigh_with_moments(lane: u32, area: Area, peaks: u32, f: Falloff) -> Weighed {
    var weighed: Weighed;
    for (var first = 4u * lane; first < params.chunks; first += LOAD_CHUNKS) {
        weighed = weighed_with(weighed, area, first, four_words(peaks + first), f);
    }
    return weighed;
}

fn add_to_mass(amount: Wide) {
    if wide_less(WIDE_ZERO, amount) {
        let low = atomicAdd(&sh_mass[0], amount.low) + amount.low;
        atomicAdd(&sh_mass[1], amount.high + u32(low < amount.low));
    }
}

fn add_to_moment(amount: Wide) {
    if wide_less(WIDE_ZERO, amount) {
        let low = atomicAdd(&sh_moment[0], amount.low) + amount.low;
        atomicAdd(&sh_moment[1], amount.high + u32(low < amount.low));
    }
}

fn add_to_count(count: u32) {
    if count != 0u {
        atomicAdd(&sh_count, count);
    }
}

fn add_to_survey(weighed: Weighed) {
    add_to_mass(weighed.mass);
    add_to_moment(weighed.moment);
    add_to_count(weighed.count);
}

// A barrier must come between these and the additions.
fn surveyed_mass() -> Wide {
    return Wide(atomicLoad(&sh_mass[0]), atomicLoad(&sh_mass[1]));
}

fn surveyed_moment() -> Wide {
    return Wide(atomicLoad(&sh_moment[0]), atomicLoad(&sh_moment[1]));
}

fn totals_of(wide_mass: Wide) -> Totals {
    // The top weighs one, however `exp2` errs.
    let mass = max(float_of(wide_mass), 1.0);
    return Totals(mass, pinned(float_of(surveyed_moment()) / mass), atomicLoad(&sh_count));
}
