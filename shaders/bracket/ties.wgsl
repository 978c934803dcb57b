// Whether the bin at either end of a bracket holds too many tokens to list. Those are taken to be
// ties, as 16-bit logits have by the thousand, and the preview says of which key.
// import bracket/edges

// For each end that is crowded, a bit and a key in its bin.
var<workgroup> sh_crowded_ends: atomic<u32>;
var<workgroup> sh_end_keys: array<atomic<u32>, 2>;

// One lane calls it, and a barrier must follow.
fn clear_ends() {
    atomicStore(&sh_crowded_ends, 0u);
    atomicStore(&sh_end_keys[0], KEY_NONE);
    atomicStore(&sh_end_keys[1], KEY_NONE);
}

// `keys` are this lane's of the preview.
fn note_ties(end: u32, bin: u32, binning: Binning, keys: vec4u) {
    let d = pinned4(distances(binning.f, keys));
    let is_in_bin = bins_by_deviation(binning, deviations_of(binning, d), LAST_BIN) == vec4(bin);
    let key = max_of(select(vec4(KEY_NONE), keys, is_in_bin & (d >= vec4(binning.centre))));
    if key != KEY_NONE {
        atomicMax(&sh_end_keys[end], key);
        atomicOr(&sh_crowded_ends, 1u << end);
    }
}

fn crowded_ends(binning: Binning, edges: Edges, keys: vec4u) -> u32 {
    let bins = vec2(edges.sure, min(edges.maybe - 1u, LAST_BIN));
    let units = vec2(atomicLoad(&sh_bins[bins.x]), atomicLoad(&sh_bins[bins.y]));
    let most_units = f32(params.list_capacity / 5u) * units_at(binning, binning.centre + starts_of(binning, bins.xyxy));
    // The last bin has only a share of the tokens beyond it.
    let is_crowded = (vec2f(units) > most_units.xy) | (bins == vec2(LAST_BIN));
    var left = bits_of(vec4(is_crowded.x, is_crowded.y & (bins.x != bins.y), false, false));
    if left != 0u && binning.tied_key == KEY_NONE {
        for (; left != 0u; left = without_lowest_bit(left)) {
            note_ties(firstTrailingBit(left), bins[firstTrailingBit(left)], binning, keys);
        }
    }
    return workgroupUniformLoad(&sh_crowded_ends);
}

fn key_at_end(end: u32) -> u32 {
    return atomicLoad(&sh_end_keys[end]);
}
