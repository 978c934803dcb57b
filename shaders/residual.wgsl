// Writes log(max(target - draft, 0)) at a request's first rejected position, as a row of logits
// that an ordinary job then draws from. It runs on the draft model's rows first, if there are
// any, to leave their probabilities in place, and then on the target's.
// import probability

fn log_bits(residual: f32) -> u32 {
    return select(BITS_NEG_INF, bitcast<u32>(log(max(residual, 1e-30))), residual > 1e-30);
}

@compute @workgroup_size(TILE_CHUNKS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let redraw = jobs[params.first_redraw + id.y];
    let accepted = states[redraw.lead].accepted;
    let target_ix = redraw.lead + accepted;
    let on_target = params.first_job == 0u;
    let wanted = states[redraw.lead].redraws != 0u
        && !precedes(states[target_ix].band.last, peak_of(jobs[target_ix].area, id.x));
    if !on_target && (!wanted || redraw.draft_lead == NOWHERE) {
        return;
    }

    let job_ix = select(redraw.draft_lead + accepted, target_ix, on_target);
    let job = jobs[job_ix];
    let state = states[job_ix];
    let row = row_of(job);
    let chunk = open_chunk(row, id.x);
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let ids = ids_of_quad(quad_of_chunk(id.x, nth));
        if ids.x >= params.vocab {
            break;
        }
        let at = redraw.start + ids;
        var bits = vec4(BITS_NEG_INF);
        if wanted {
            let own = probabilities(job, state, chunk_keys(row, chunk, nth), ids);
            bits = bitcast<vec4u>(own);
            if on_target {
                var draft = vec4f(ids == vec4(state.draft));
                if redraw.draft_lead != NOWHERE {
                    draft = bitcast<vec4f>(vec4(output[at.x], output[at.y], output[at.z], output[at.w]));
                }
                let left = own - draft;
                bits = vec4(log_bits(left.x), log_bits(left.y), log_bits(left.z), log_bits(left.w));
            }
        }
        // The rows are padded to whole quads.
        output[at.x] = bits.x;
        output[at.y] = bits.y;
        output[at.z] = bits.z;
        output[at.w] = bits.w;
    }
}
