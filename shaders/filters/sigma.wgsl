// One workgroup a job. Merges what `spread` left into the band's standard deviation, and applies
// top-n-sigma.
// import filters/actions
// import filters/survey

const COUNT_MASK = (1i << SPREAD_COUNT_BITS) - 1;

var<workgroup> sh_action: atomic<u32>;
// The band's widest gap is under 2^(this - SPAN_BIAS).
var<workgroup> sh_span: atomic<u32>;
const SPAN_BIAS = 512;

// A chunk's count, mean gap from the band's top and squared deviations, in the band's units.
fn chunk_moments(at: u32, peak: u32, f: Falloff, exponent: i32) -> vec3f {
    let packed = bitcast<i32>(scratch_word(at));
    let unit = power_of_two(clamp(exponent - (packed >> SPREAD_COUNT_BITS), -60, 0));
    let mean = distance_of(f, peak) + bitcast<f32>(scratch_word(at + params.chunks)) * unit;
    let squares = bitcast<f32>(scratch_word(at + 2u * params.chunks)) * unit * unit;
    let moments = vec3(f32(packed & COUNT_MASK), mean, squares);
    return select(moments, vec3(0.0), (packed & COUNT_MASK) == 0);
}

fn apply_sigmas(lane: u32, job_ix: u32, progress: Progress, ix: u32) {
    let job = jobs[job_ix];
    let peaks = progress.peaks;
    let spreads = job.area.spreads;
    let top = top_of(highest_peak(lane, peaks));

    var narrowest = SPAN_BIAS;
    for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
        let packed = bitcast<i32>(scratch_word(spreads + chunk));
        let exponent = min(packed >> SPREAD_COUNT_BITS, span_scale(top, scratch_word(peaks + chunk)).exponent);
        narrowest = select(min(narrowest, exponent), narrowest, (packed & COUNT_MASK) == 0);
    }
    atomicMax(&sh_span, u32(SPAN_BIAS - narrowest));
    workgroupBarrier();
    // A token's gap is its peak's and its own together.
    let exponent = min(SPAN_BIAS - i32(atomicLoad(&sh_span)), 150) - 1;
    let f = falloff(top, Scale(exponent, 1.0));

    var gaps = WIDE_ZERO;
    var tokens = 0u;
    for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
        let moments = chunk_moments(spreads + chunk, scratch_word(peaks + chunk), f, exponent);
        gaps = wide_add(gaps, wide_of(moments.x * moments.y));
        tokens += u32(moments.x);
    }
    add_to_mass(gaps);
    add_to_count(tokens);
    workgroupBarrier();
    let count = f32(max(atomicLoad(&sh_count), 1u));
    let mean = float_of(surveyed_mass()) / count;

    // A chunk's squares around the band's mean are its own, and its mean's for each token.
    var squares = WIDE_ZERO;
    for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
        let moments = chunk_moments(spreads + chunk, scratch_word(peaks + chunk), f, exponent);
        let apart = moments.y - mean;
        squares = wide_add(squares, wide_of(moments.x * apart * apart + moments.z));
    }
    add_to_moment(squares);
    workgroupBarrier();

    if lane == 0u {
        let deviation = sqrt(float_of(surveyed_moment()) / count);
        let lowest = lowest_key_within(f, actions[ix].value * deviation);
        states[job_ix].progress.band.last = earlier(progress.band.last, all_at(lowest));
        states[job_ix].progress.action = ix + 1u;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let progress = states[job_ix].progress;
    if lane == 0u {
        atomicStore(&sh_action, progress.action);
        atomicStore(&sh_span, 0u);
        clear_survey();
    }
    storageBarrier();
    let ix = workgroupUniformLoad(&sh_action);
    if actions[ix].kind == ACTION_TOP_N_SIGMA {
        apply_sigmas(lane, job_ix, progress, ix);
    }
}
