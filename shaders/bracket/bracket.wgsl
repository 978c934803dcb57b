// Brackets a cutoff from a probe of the row, so that `gather` has to list only a few thousand tokens.
//
// 1. A preview shows how far the row reaches, and so how wide the bins should be.
// 2. The probe goes into a histogram, whose edges give the bracket.
// 3. If an end of that falls among very many ties, another histogram parts those by id.
//
// `finish` sees a bracket that missed, so no promise rests on it. But it decides which tokens are
// summed singly, and so their rounding: every float here is pinned.
// import bracket/ties

// The bits of the preview's widest deviation.
var<workgroup> sh_widest: atomic<u32>;

// One lane calls it, and a barrier must follow.
fn clear_bracket() {
    atomicStore(&sh_widest, 0u);
    clear_ends();
}

fn nothing_sure_in(band: Band) -> Bracket {
    return Bracket(Band(band.first, BEFORE_ALL), band);
}

// Bins out to the deviation beyond which nothing can matter to the action.
fn binning_for(progress: Progress, action: Action) -> Binning {
    var binning: Binning;
    var scale = UNIT_SCALE;
    var reach = f32(1u << u32(DISTANCE_BITS));
    binning.centre = centre_of(action, progress.totals);
    binning.by_mass = cuts_by_mass(action);
    binning.units = 1.0;
    if binning.by_mass {
        let dropped = pinned(max(1.0 - action.value, 1e-7) * progress.totals.mass);
        scale = scale_of(action, progress);
        binning.units = pinned(DROPPED_UNITS / dropped);
        // All the tokens beyond this distance together weigh at most half of what the action drops.
        let negligible = pinned(log2(f32(2u * params.vocab) / dropped));
        reach = max(negligible - binning.centre, max(binning.centre, 1.0));
    }
    binning.f = falloff(progress.top, scale);
    binning.width = pinned(reach / f32(LAST_BIN));
    return binning;
}

// The same with narrower bins, if the preview does not reach so far. `keys` are this lane's of it.
fn fitted(lane: u32, from_binning: Binning, top: u32, keys: vec4u) -> Binning {
    if lane < FRONT_LANES {
        // A token that is not there counts as the least deviation but zero.
        let deviations = bitcast<vec4u>(deviations_of(from_binning, pinned4(distances(from_binning.f, keys))));
        atomicMax(&sh_widest, max_of(select(deviations, vec4(1u), keys == vec4(KEY_NONE))));
    }
    workgroupBarrier();
    let widest_bits = atomicLoad(&sh_widest);
    let widest = bitcast<f32>(widest_bits);

    var binning = from_binning;
    if widest >= 1e-20 {
        binning.width = min(binning.width, pinned(widest / f32(LAST_BIN)));
    }
    binning.bins_per_unit = pinned(1.0 / binning.width);
    // A preview of nothing but the top's ties goes straight to parting them.
    binning.tied_key = select(KEY_NONE, top, widest_bits == 0u);
    return binning;
}

// The tokens of the bins before an edge.
fn band_before(binning: Binning, edge: u32) -> Band {
    let parts_ties = binning.tied_key != KEY_NONE;
    let radius = starts_of(binning, vec4(edge)).x + select(0.0, TYPICAL_TIE / 2.0, parts_ties);
    // Any key will do for a band's one end. Typical-p's two must lie exactly as far from the centre.
    var band = Band(FIRST_RANK, all_at(rough_key_at(binning.f, radius)));
    if LISTS && binning.centre != 0.0 {
        band = band_around(binning.f, binning.centre, radius);
    }
    if parts_ties {
        let last_tie = Rank(binning.tied_key, ((edge - 1u) << tied_shift()) - 1u);
        band.last = rank_if(edge == 1u, all_at(binning.tied_key + 1u), last_tie);
    }
    return band;
}

// The bracket, narrowed by what the edges say.
fn narrowed(from_bracket: Bracket, binning: Binning, edges: Edges, band: Band) -> Bracket {
    var bracket = from_bracket;
    let sure = overlap(band_before(binning, edges.sure), band);
    let maybe = overlap(band_before(binning, edges.maybe), band);
    if edges.sure != OUTER_EDGES.sure && precedes(bracket.sure.last, sure.last) {
        bracket.sure = sure;
    }
    if edges.maybe != OUTER_EDGES.maybe && !precedes(bracket.maybe.last, maybe.last) {
        bracket.maybe = maybe;
    }
    return bracket;
}

// Only the first lane gets it. The shortlist holds the band's first `exact` tokens.
fn estimate_bracket(lane: u32, row: Row, progress: Progress, action: Action, exact: u32) -> Bracket {
    let previewed = previewed_keys(lane, row, progress.band);
    var binning = fitted(lane, binning_for(progress, action), progress.top, previewed);
    var exact_to = FAR;
    if LISTS && exact == EXACT_HEAD {
        exact_to = pinned(distance_of(binning.f, shortlisted_at(EXACT_HEAD - 1u).key));
    }

    var bracket = nothing_sure_in(progress.band);
    // A bit for each end whose ties are yet to be parted.
    var ends_to_part = 0u;
    for (var is_first = true; ; is_first = false) {
        clear_histogram(lane);
        workgroupBarrier();
        fill_histogram(lane, row, progress.band, binning, exact);
        workgroupBarrier();
        let edges = find_edges(lane, action, binning, exact_to);
        if lane == 0u {
            bracket = narrowed(bracket, binning, edges, progress.band);
        }
        if is_first {
            ends_to_part = crowded_ends(binning, edges, previewed);
        }
        if ends_to_part == 0u {
            break;
        }
        binning.tied_key = key_at_end(firstTrailingBit(ends_to_part));
        ends_to_part = without_lowest_bit(ends_to_part);
    }
    bracket.sure = overlap(bracket.sure, bracket.maybe);
    return bracket;
}
