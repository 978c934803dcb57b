// A band's first token, and the rest of the band beside it, by one workgroup.
// import filters/dynamic
// import filters/survey
// import source/row

var<workgroup> sh_first_block: atomic<u32>;
var<workgroup> sh_first_id: atomic<u32>;
var<workgroup> sh_second_key: atomic<u32>;

// One lane calls it, and a barrier must follow.
fn clear_first() {
    atomicStore(&sh_first_block, LAST_ID);
    atomicStore(&sh_first_id, LAST_ID);
    atomicStore(&sh_second_key, KEY_NONE);
}

struct First {
    rank: Rank,
    // This lane's quad of the block that it lies in.
    neighbours: Tokens,
}

// It lies in the first block whose peak is the top. `own_top` is the highest of this lane's peaks.
fn find_first(lane: u32, row: Row, progress: Progress, peaks: Region, own_top: u32) -> First {
    if own_top == progress.top {
        var first = 4u * lane;
        // The lane's last load needs no look.
        while first + LOAD_CHUNKS < params.chunks && max_of(four_of(peaks, first)) != progress.top {
            first += LOAD_CHUNKS;
        }
        atomicMin(&sh_first_block, first / WEAVE);
    }
    workgroupBarrier();
    var tokens: Tokens;
    if lane < BLOCK_QUADS {
        tokens = within(quad_tokens(row, atomicLoad(&sh_first_block) * BLOCK_QUADS + lane), progress.band);
    }
    let id = min_of(select(vec4(LAST_ID), tokens.ids, tokens.keys == vec4(progress.top)));
    if lane < BLOCK_QUADS && id != LAST_ID {
        atomicMin(&sh_first_id, id);
    }
    workgroupBarrier();
    return First(Rank(progress.top, atomicLoad(&sh_first_id)), tokens);
}

// The peaks of four chunks, with KEY_NONE for those in the first's block, and those with no token of the band.
fn peaks_beside(first: First, area: Area, progress: Progress, chunk: u32) -> vec4u {
    let peaks = four_words(progress.peaks + chunk);
    let is_in_band = (four_words(area.counts + chunk) != vec4(0u)) & (peaks >= vec4(progress.band.last.key));
    return select(vec4(KEY_NONE), peaks, is_in_band & vec4(chunk / WEAVE != first.rank.id / BLOCK_TOKENS));
}

// The latest pass must have weighed the whole band at a temperature of 1, with moments. The sums of
// the first's own chunk have lost its light tokens, so its block is weighed again.
fn survey_field(lane: u32, area: Area, progress: Progress, first: First) -> Field {
    let keys = only(first.neighbours, first.neighbours.ids != vec4(first.rank.id)).keys;
    var highest = keys;
    for (var chunk = 4u * lane; chunk < params.chunks; chunk += LOAD_CHUNKS) {
        highest = max(highest, peaks_beside(first, area, progress, chunk));
    }
    atomicMax(&sh_second_key, max_of(highest));
    workgroupBarrier();
    let second_key = atomicLoad(&sh_second_key);

    let f = falloff(second_key, NATURAL_SCALE);
    let d = pinned4(distances(f, keys));
    var rest = Weighed(wide_sum(exp2(-d)), wide_sum(exp2(-d) * d), sum_of(vec4u(keys != vec4(KEY_NONE))));
    for (var chunk = 4u * lane; chunk < params.chunks; chunk += LOAD_CHUNKS) {
        rest = weighed_with(rest, area, chunk, peaks_beside(first, area, progress, chunk), f);
    }
    add_to_survey(rest);
    workgroupBarrier();
    return Field(first.rank.key, second_key, totals_of(surveyed_mass()));
}
