// One workgroup a job. Merges what `spread` left into the band's standard deviation, and applies
// top-n-sigma.
// import filters/steps
// import filters/survey
// import shared/scratch_quads

var<workgroup> sh_step: atomic<u32>;
// The band's widest gap is under 2^(this - EXPONENT_BIAS).
var<workgroup> sh_span: atomic<u32>;
const EXPONENT_BIAS = 512;

// A chunk's count, mean gap from the band's top and squared deviations, in the band's units.
fn chunk_moments(at: u32, peak: u32, f: Falloff, exponent: i32) -> vec3f {
    let packed = bitcast<i32>(scratch_word(at));
    let unit = power_of_two(clamp(exponent - (packed >> 8u), -60, 0));
    let mean = distance_of(f, peak) + bitcast<f32>(scratch_word(at + params.chunks)) * unit;
    let moments = vec3(f32(packed & 255), mean, bitcast<f32>(scratch_word(at + 2u * params.chunks)) * unit * unit);
    return select(moments, vec3(0.0), (packed & 255) == 0);
}

fn apply_sigmas(lane: u32, job_ix: u32, state: State, ix: u32) {
    let job = jobs[job_ix];
    let peaks = band_peaks(job, state);
    let spreads = job.area + params.spreads_at;
    let top = top_of(best_peaks(lane, peaks, ABOVE_NAN));

    var narrowest = EXPONENT_BIAS;
    for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
        let packed = bitcast<i32>(scratch_word(spreads + chunk));
        let exponent = min(packed >> 8u, span_scale(top, scratch_word(peaks + chunk)).exponent);
        narrowest = select(min(narrowest, exponent), narrowest, (packed & 255) == 0);
    }
    atomicMax(&sh_span, u32(EXPONENT_BIAS - narrowest));
    workgroupBarrier();
    // A token's gap is its peak's and its own together.
    let exponent = min(EXPONENT_BIAS - i32(atomicLoad(&sh_span)), 150) - 1;
    let f = falloff(top, Scale(exponent, 1.0));

    // First the mean, in the totals' mass; then the squares around it, in their moment.
    var mean = 0.0;
    var count = 1.0;
    for (var turn = 0u; turn < 2u; turn++) {
        var sum = WIDE_ZERO;
        var tokens = 0u;
        for (var chunk = lane; chunk < params.chunks; chunk += LANES) {
            let moments = chunk_moments(spreads + chunk, scratch_word(peaks + chunk), f, exponent);
            let apart = moments.y - mean;
            sum = wide_add(sum, wide_of(select(moments.x * apart * apart + moments.z, moments.x * apart, turn == 0u)));
            tokens += u32(moments.x);
        }
        add_to_totals(Weighed(wide_if(turn == 0u, sum, WIDE_ZERO), wide_if(turn == 0u, WIDE_ZERO, sum), (1u - turn) * tokens));
        workgroupBarrier();
        count = f32(max(atomicLoad(&sh_count), 1u));
        mean = float_of(Wide(atomicLoad(&sh_mass[0]), atomicLoad(&sh_mass[1]))) / count;
    }

    if lane == 0u {
        let deviation = sqrt(float_of(Wide(atomicLoad(&sh_moment[0]), atomicLoad(&sh_moment[1]))) / count);
        let lowest = lowest_key_within(f, steps[ix].value * deviation);
        states[job_ix].band.last = earlier(state.band.last, all_at(lowest));
        states[job_ix].step = ix + 1u;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let state = states[job_ix];
    if lane == 0u {
        atomicStore(&sh_step, state.step);
        atomicStore(&sh_span, 0u);
        clear_survey();
    }
    storageBarrier();
    let ix = workgroupUniformLoad(&sh_step);
    if steps[ix].kind == STEP_TOP_N_SIGMA {
        apply_sigmas(lane, job_ix, state, ix);
    }
}
