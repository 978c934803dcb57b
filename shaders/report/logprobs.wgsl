// Logprobs and ranks, under the raw logits, the edited ones or a job's final distribution.
// import filters/survey
// import source/row

struct View {
    row: Row,
    band: Band,
    peaks: u32,
}

fn raw_view(job: Job) -> View {
    return View(raw_row_of(job), WHOLE_ROW, job.area.raw_peaks);
}

// What turns a key into a logprob.
struct Logs {
    top: u32,
    // One over the temperature.
    scale: Scale,
    log_mass: f32,
}

fn raw_logs(lane: u32, job: Job, top: u32) -> Logs {
    add_to_mass(mass_of_chunks(lane, job.area.raw_peaks, job.area.raw_weights, falloff(top, NATURAL_SCALE)));
    workgroupBarrier();
    return Logs(top, UNIT_SCALE, log(max(float_of(surveyed_mass()), 1.0)));
}

// Unlike a weight, a logprob is wanted however far from the top it lies. So the two logits are
// brought near 1 before they are subtracted, and a result that overflows stays at the lowest float.
fn logprob_bits(logs: Logs, key: u32) -> u32 {
    let ends = bits_of_keys(clamp(vec2(logs.top, key).xyxy, vec4(KEY_LOWEST), vec4(KEY_INF - 1u)));
    let shift = EXPONENT_BIAS - max(exponent_of(ends.x), exponent_of(ends.y));
    let gap = bitcast<f32>(shifted(ends.x, shift)) - bitcast<f32>(shifted(ends.y, shift));
    let nats = scaled(bitcast<u32>(gap), Scale(logs.scale.exponent - shift, logs.scale.mantissa));
    let logprob = plus(nats | SIGN_BIT, bitcast<u32>(logs.log_mass) | SIGN_BIT);
    return select(logprob, BITS_NEG_INF, key < lowest_key_beside(logs.top));
}

fn count_in_chunk(view: View, ix: u32, token: Rank) -> u32 {
    let chunk = open_chunk(view.row, ix);
    var count = 0u;
    for (var nth = 0u; nth < CHUNK_QUADS; nth++) {
        let tokens = chunk_tokens(view.row, chunk, nth);
        // A scored token may be -inf, and then ranks among the others that are.
        let wins_tie = (tokens.keys == vec4(token.key)) & (tokens.ids < vec4(token.id));
        let before = (tokens.keys > vec4(token.key)) | wins_tie;
        count += sum_of(vec4u(before & !each_precedes(tokens, view.band.first)));
    }
    return count;
}

var<workgroup> sh_before: atomic<u32>;

// How many tokens rank before `token`, among one part of the chunks. The host adds the parts up,
// so that a token far down a long row need not wait for one workgroup. `sh_before` must be zero.
// `counts` is where `score` left the chunks' own counts, or NOWHERE.
fn count_before(lane: u32, view: View, token: Rank, part: u32, counts: u32) -> u32 {
    let stride = LANES * params.rank_parts;
    var count = 0u;
    for (var start = part * LANES + lane; start < params.chunks; start += 32u * stride) {
        var hot = 0u;
        for (var nth = 0u; nth < 32u && start + nth * stride < params.chunks; nth++) {
            let chunk = start + nth * stride;
            var known = NOWHERE;
            if counts != NOWHERE {
                known = scratch_word(counts + chunk);
            }
            count += select(known, 0u, known == NOWHERE);
            hot |= u32((known == NOWHERE) & may_reach(scratch_word(view.peaks + chunk), chunk, token)) << nth;
        }
        if hot != 0u {
            for (; hot != 0u; hot = without_lowest_bit(hot)) {
                count += count_in_chunk(view, start + firstTrailingBit(hot) * stride, token);
            }
        }
    }
    if count != 0u {
        atomicAdd(&sh_before, count);
    }
    workgroupBarrier();
    return atomicLoad(&sh_before);
}
