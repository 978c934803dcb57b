// Top-h, on a shortlist: the longest start of it whose terms of the entropy stay within a share of them all.
// import filters/dynamic
// import filters/shortlist

var<workgroup> sh_rest_mass: atomic<u32>;
var<workgroup> sh_terms: array<u32, FRONT_LANES>;
var<workgroup> sh_within_share: atomic<u32>;

// One lane calls it, and a barrier must follow.
fn clear_top_h() {
    atomicStore(&sh_rest_mass, 0u);
    atomicStore(&sh_within_share, 0u);
}

// How many of the shortlist's tokens from `start` up to `end` it keeps.
//
// A peaked row has a tiny entropy, whose terms matter all the same. So they are all divided by the second
// token's probability: the others weigh from it, and it lies `lead` behind the first.
fn kept_by_top_h(lane: u32, start: u32, end: u32, scale: Scale, share: f32) -> u32 {
    const LEAD_BITS = 24;
    let count = min(end - start, TOP_H_TOKENS);
    let second = shortlisted_at(start + min(1u, count - 1u)).key;
    let lead = pinned(distance_of(falloff_up_to(shortlisted_at(start).key, scale, LEAD_BITS), second));
    let d = pinned(distance_of(falloff(second, scale), shortlisted_at(start + lane).key));
    let weight = select(0.0, pinned(exp2(-d)), lane != 0u && lane < count);
    atomicAdd(&sh_rest_mass, shortlist_units(weight));
    workgroupBarrier();

    let rest = f32(atomicLoad(&sh_rest_mass)) * (1.0 / SHORTLIST_ONE);
    let odds = pinned(rest * exp2(-min(lead, 100.0)));
    let per_odds = pinned(log2_1p_over(odds));
    let surprise = pinned(pinned(lead + d) + pinned(odds * per_odds));
    let term = pinned(select(weight * surprise, rest * per_odds, lane == 0u));
    // This brings them all within one word.
    if lane < count {
        sh_terms[lane] = shortlist_units(term / (lead + 8.0));
    }
    workgroupBarrier();

    var total = 0u;
    var through = 0u;
    for (var place = 0u; place < select(0u, count, lane < count); place++) {
        total += sh_terms[place];
        through = select(through, total, place == lane);
    }
    if lane < count && (lane == 0u || f32(through) <= share * f32(total)) {
        atomicAdd(&sh_within_share, 1u);
    }
    return workgroupUniformLoad(&sh_within_share);
}
