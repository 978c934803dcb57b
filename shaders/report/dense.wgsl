// Writes one f32 for every token of a finished job: its scaled logit, masked logit or probability.
// import adaptive/urn
// import shared/arithmetic
// import shared/scratch_quads

const BITS_NAN = 0x7fc00000u;

fn scaled_bits(temperature: Scale, key: u32) -> u32 {
    let logit = bits_of_key(key);
    let is_normal = key != KEY_NONE && key < KEY_INF && exponent_of(logit) != 0;
    return select(select(logit, divided(logit, temperature), is_normal), BITS_NAN, key > KEY_INF);
}

fn write_quad(job_ix: u32, job: Job, kept: Kept, tokens: Tokens) {
    var bits = bits_of_keys(kept_keys(kept, tokens));
    if params.output_kind == OUTPUT_PROBABILITIES {
        bits = bitcast<vec4u>(probabilities(job, kept, tokens));
        if has(job.flags, FLAG_ADAPTIVE) && states[job_ix].reshaped_mass != 0.0 {
            bits = bitcast<vec4u>(reshaped(urn_of(job_ix), tokens) / states[job_ix].reshaped_mass);
        }
    }
    for (var place = 0u; place < 4u; place++) { // unrolled
        if params.output_kind == OUTPUT_SCALED {
            bits[place] = scaled_bits(job.temperature, tokens.keys[place]);
        }
        if tokens.ids[place] < params.vocab {
            output[params.output_at + job.slot * params.vocab + tokens.ids[place]] = bits[place];
        }
    }
}

@compute @workgroup_size(PASS_LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job_ix = params.first_job + id.y;
    let job = jobs[job_ix];
    let kept = states[job_ix].kept;
    let share = share_of(id.x);
    for (var ix = share.first; ix < share.end; ix += WEAVE) {
        let chunk = open_chunk(row_of(job), ix);
        for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
            write_quad(job_ix, job, kept, chunk_tokens(row_of(job), chunk, nth));
        }
    }
}
