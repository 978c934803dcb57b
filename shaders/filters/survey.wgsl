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

// A lane waits once for all the loads that it issues together. So for a long row a kernel starts by loading
// three loads' worth of a region, and keeps them. That is all of a row of up to 196,608 tokens.
// Guidance leaves no registers for them.
const HELD_CHUNKS = select(0u, 3u * LOAD_CHUNKS, LONG && !GUIDES);

struct Region {
    at: u32,
    // Past the row they are zeros.
    held: array<vec4u, 3>,
}

fn open_region(lane: u32, at: u32) -> Region {
    var region = Region(at, array<vec4u, 3>());
    if LONG && !GUIDES {
        for (var nth = 0u; nth < 3u; nth++) { // unrolled
            let first = 4u * lane + nth * LOAD_CHUNKS;
            // A long row has a first load for every lane.
            if nth == 0u || first < params.chunks {
                region.held[nth] = four_words(at + first);
            }
        }
    }
    return region;
}

// The words of four of this lane's chunks, from `first` on.
fn four_of(region: Region, first: u32) -> vec4u {
    var four = select(region.held[0], region.held[1], first >= LOAD_CHUNKS);
    four = select(four, region.held[2], first >= 2u * LOAD_CHUNKS);
    if first >= HELD_CHUNKS {
        four = four_words(region.at + first);
    }
    return four;
}

fn up_to(limit: u32, keys: vec4u) -> vec4u {
    return select(vec4(KEY_NONE), keys, keys <= vec4(limit));
}

// Up to `limit`, the highest of this lane's peaks in each of the four places of a load.
fn highest_peaks(lane: u32, peaks: Region, limit: u32) -> vec4u {
    var highest = max(up_to(limit, peaks.held[0]), max(up_to(limit, peaks.held[1]), up_to(limit, peaks.held[2])));
    // A software driver would take a turn of the loop even in lanes that have no chunk left.
    if HELD_CHUNKS + 4u * lane < params.chunks {
        for (var first = HELD_CHUNKS + 4u * lane; first < params.chunks; first += LOAD_CHUNKS) {
            highest = max(highest, up_to(limit, four_words(peaks.at + first)));
        }
    }
    return highest;
}

fn highest_peak(lane: u32, peaks: u32) -> u32 {
    return max_of(highest_peaks(lane, open_region(lane, peaks), HIGHEST_NAN_KEY));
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

// Of four neighbouring chunks. Two floats add up alike in either order, and the pins keep the pairs apart.
fn mass_of(peaks: vec4u, weights: vec4u, f: Falloff) -> Wide {
    let masses = rescaled(rescaling_of(f, peaks), weights);
    return wide_of(pinned(masses.x + masses.y) + pinned(masses.z + masses.w));
}

// The weight of this lane's chunks.
fn mass_of_regions(lane: u32, peaks: Region, weights: Region, f: Falloff) -> Wide {
    var mass = WIDE_ZERO;
    for (var first = 4u * lane; first < params.chunks; first += LOAD_CHUNKS) {
        mass = wide_add(mass, mass_of(four_of(peaks, first), four_of(weights, first), f));
    }
    return mass;
}

fn mass_of_chunks(lane: u32, peaks: u32, weights: u32, f: Falloff) -> Wide {
    return mass_of_regions(lane, open_region(lane, peaks), open_region(lane, weights), f);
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
    if !wide_is_zero(amount) {
        let low = atomicAdd(&sh_mass[0], amount.low) + amount.low;
        atomicAdd(&sh_mass[1], amount.high + u32(low < amount.low));
    }
}

fn add_to_moment(amount: Wide) {
    if !wide_is_zero(amount) {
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
