// What one workgroup learns about a whole row from its chunks' summaries.
// import scratch
// import weights

const TOTAL_TOP = 0u;
const TOTAL_BOTTOM = 1u;
const TOTAL_COUNT = 2u;
const TOTAL_FIRST_ID = 3u;
const TOTAL_MASS = 4u;
const TOTAL_MOMENT = 6u;
const TOTAL_VOTES = 8u;

var<workgroup> sh_totals: array<atomic<u32>, 9>;

fn clear_totals(lane: u32) {
    if lane <= TOTAL_VOTES {
        let is_minimum = (lane == TOTAL_BOTTOM) | (lane == TOTAL_FIRST_ID);
        atomicStore(&sh_totals[lane], select(0u, 0xffffffffu, is_minimum));
    }
    workgroupBarrier();
}

fn add_wide_total(at: u32, amount: vec2u) {
    let low = atomicAdd(&sh_totals[at], amount.x) + amount.x;
    atomicAdd(&sh_totals[at + 1u], amount.y + u32(low < amount.x));
}

fn wide_total(at: u32) -> vec2u {
    return vec2(atomicLoad(&sh_totals[at]), atomicLoad(&sh_totals[at + 1u]));
}

// The best peak among this invocation's share of the chunks.
fn best_peak(lane: u32, area: u32) -> vec2u {
    var best = vec2(KEY_NONE, LAST_ID);
    // Four loads in flight at a time. One past the end repeats the invocation's own first.
    for (var first = lane; first < params.chunks; first += 4u * LANES) {
        let spread = first + LANES * vec4(0u, 1u, 2u, 3u);
        let at = select(vec4(first), spread, spread < vec4(params.chunks));
        let front = earlier(peak_of(area, at.x), peak_of(area, at.y));
        best = earlier(best, earlier(front, earlier(peak_of(area, at.z), peak_of(area, at.w))));
    }
    return best;
}

fn top_key(best: vec2u) -> u32 {
    atomicMax(&sh_totals[TOTAL_TOP], best.x);
    return workgroupUniformLoad(&sh_totals[TOTAL_TOP]);
}

// A chunk's weight, from its peak's. It is zero unless the peak's own is sure to survive
// `wide_of`, so that a draw which lands in a chunk finds a token there.
fn chunk_mass(peak_weight: f32, sum: ChunkSum) -> f32 {
    return select(0.0, peak_weight * (f32(sum.weight) / CHUNK_ONE), peak_weight >= 0x1p-39f);
}

// The chunk's sum of weight * distance, measured from the row's top.
fn chunk_moment(area: u32, chunk: u32, peak_distance: f32, peak_weight: f32, mass: f32) -> vec2u {
    let own = f32(scratch[area + params.moments_at + chunk].x) / CHUNK_ONE;
    return wide_add(wide_of(own * peak_weight), wide_of(mass * peak_distance));
}

// Beside +inf nothing else counts, and each +inf weighs one.
fn chunk_count(top: u32, peak: u32, sum: ChunkSum) -> u32 {
    return select(sum.count, select(0u, (sum.weight + (1u << 24u)) >> 25u, peak == KEY_INF), top == KEY_INF);
}

// Adds up what `scan` left into the mass, count, bottom and moment totals.
fn total_chunks(lane: u32, area: u32, f: Falloff) {
    var mass = vec2(0u);
    var moment = vec2(0u);
    var count = 0u;
    var bottom = KEY_INF;
    for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
        let sum = sum_of_chunk(area, chunk);
        let peak = peak_of(area, chunk).x;
        let weight = chunk_mass(weight_of(f, peak), sum);
        mass = wide_add(mass, wide_of(weight));
        count += sum.count;
        bottom = min(bottom, select(chunk_bottom(peak, sum), KEY_INF, peak == KEY_NONE));
        if BANDS {
            moment = wide_add(moment, chunk_moment(area, chunk, distance_of(f, peak), weight_of(f, peak), weight));
        }
    }
    add_wide_total(TOTAL_MASS, mass);
    atomicAdd(&sh_totals[TOTAL_COUNT], count);
    atomicMin(&sh_totals[TOTAL_BOTTOM], bottom);
    if BANDS {
        add_wide_total(TOTAL_MOMENT, moment);
    }
    workgroupBarrier();
}
