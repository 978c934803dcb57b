// Runs a job's remaining actions on a shortlist, one token a lane, and draws from it.
// import filters/dynamic
// import filters/shortlist
// import filters/thresholds
// import filters/top_h
// import filters/conclusion

// The survivors, as places in the shortlist.
struct Places {
    start: u32,
    end: u32,
}

// What the survivors come to under one action. Each action has its own, so that none must be cleared
// between barriers.
struct Survivors {
    mass: atomic<u32>,
    moment: atomic<u32>,
    // The places of those that stay.
    start: atomic<u32>,
    end: atomic<u32>,
}

// A survivor, in the order in which an action adds up weights.
struct Queued {
    position: u32,
    weight: u32,
}

var<workgroup> sh_survivors: array<Survivors, MAX_ACTIONS>;
// In eights, which a loop takes with one check of its index.
var<workgroup> sh_queue: array<array<Queued, 8>, FRONT_LANES / 8u>;

// A barrier must follow.
fn clear_survivors(lane: u32) {
    if lane < MAX_ACTIONS {
        atomicStore(&sh_survivors[lane].mass, 0u);
        atomicStore(&sh_survivors[lane].moment, 0u);
        atomicStore(&sh_survivors[lane].start, FRONT_LANES);
        atomicStore(&sh_survivors[lane].end, 0u);
    }
}

// The weight of the survivors that stand before `position`. The others weigh nothing.
fn weight_before(position: u32, places: Places) -> u32 {
    var before = 0u;
    for (var eight = places.start / 8u; 8u * eight < places.end; eight++) {
        for (var nth = 0u; nth < 8u; nth++) { // unrolled
            let other = sh_queue[eight][nth];
            before += select(0u, other.weight, other.position < position);
        }
    }
    return before;
}

// Whether the survivor in this lane may be the first that stays, and whether it stays, under an
// action that adds up no weights.
fn judge_by_threshold(lane: u32, job: Job, progress: Progress, action: Action, places: Places, key: u32) -> vec2<bool> {
    let is_first = lane == places.start;
    let lowest_key = threshold_key(job, progress, action);
    if action.kind == ACTION_XTC {
        // The last token that reaches the threshold leads the rest.
        return vec2(lane + 1u == places.end || shortlisted_at(lane + 1u).key < lowest_key, true);
    }
    if (TOP_H || MIN_KEEP) && action.kind == ACTION_TOP_K {
        let last = places.start + min(u32(action.value), places.end - places.start) - 1u;
        let ties_with_last = has(action.flags, ACTION_KEEPS_TIES) && key == shortlisted_at(last).key;
        return vec2(is_first, lane <= last || ties_with_last);
    }
    let ties_with_first = has(action.flags, ACTION_KEEPS_TIES) && key == progress.top;
    let passes = action.kind == ACTION_MEASURE || (action.kind != ACTION_FIRST && key >= lowest_key);
    return vec2(is_first, is_first || ties_with_first || passes);
}

// `first_action` is the one after the top-k or top-h that left the shortlist's first `count` tokens.
fn run_on_shortlist(lane: u32, job: Job, from_progress: Progress, first_action: u32, count: u32) -> Conclusion {
    var progress = from_progress;
    var places = Places(0u, count);
    var marked: Places;
    var conclusion: Conclusion;
    let u = draw_uniform(job);
    let mine = shortlisted_at(lane);
    for (var ix = first_action; ; ix++) {
        let action = actions[ix];
        if TOP_H && action.kind == ACTION_TOP_H {
            let scale = scale_of(action, progress);
            places.end = places.start + kept_by_top_h(lane, places.start, places.end, scale, action.value);
            continue;
        }
        let survivors = &sh_survivors[ix - first_action];
        let survives = lane >= places.start && lane < places.end;
        let first = shortlisted_at(places.start);
        let scale = scale_of(action, progress);

        // The draw goes by id, and top-p by rank.
        var queued = Queued(select(lane, mine.id, action.kind == ACTION_DRAW), 0u);
        // A dynamic temperature weighs all but the first, from the second.
        let is_dynamic = DYNAMIC && action.kind == ACTION_TEMPERATURE;
        var heaviest = first.key;
        if DYNAMIC && is_dynamic {
            heaviest = shortlisted_at(min(places.start + 1u, places.end - 1u)).key;
        }
        let needs_mean = action.kind != ACTION_DRAW && action.kind != ACTION_TOP_P;
        var d = FAR;
        if survives && !(is_dynamic && lane == places.start) {
            d = pinned(distance_of(falloff(heaviest, scale), mine.key));
            queued.weight = shortlist_units(exp2(-d));
            atomicAdd(&(*survivors).mass, queued.weight);
            if needs_mean {
                atomicAdd(&(*survivors).moment, shortlist_units(exp2(-d) * d));
            }
        }
        // Typical-p's mark goes through the same order, but counts the tokens.
        let counts = marks(action) && action.kind == ACTION_TYPICAL_P;
        if MIN_KEEP && counts {
            queued.weight = u32(survives);
        }
        if lane < FRONT_LANES {
            sh_queue[lane / 8u][lane % 8u] = queued;
        }
        workgroupBarrier();

        let mass = atomicLoad(&(*survivors).mass);
        var mean = 0.0;
        if needs_mean {
            mean = pinned(f32(atomicLoad(&(*survivors).moment)) / f32(max(mass, 1u)));
        }
        progress.top = first.key;
        progress.totals = Totals(f32(mass) * (1.0 / SHORTLIST_ONE), mean, places.end - places.start);
        if action.kind == ACTION_TYPICAL_P {
            // It goes by the bits of the deviation. A token's near ties do not stand before it.
            let deviation = pinned(abs(d - mean));
            if survives {
                sh_queue[lane / 8u][lane % 8u].position = bitcast<u32>(deviation);
            }
            queued.position = bitcast<u32>(max(deviation - TYPICAL_TIE, 0.0)) & ~SIGN_BIT;
            workgroupBarrier();
        }
        var before = 0u;
        if survives && (cuts_by_mass(action) || counts || action.kind == ACTION_DRAW) {
            before = weight_before(queued.position, places);
        }
        let goal = min(u32(select(action.value, u, action.kind == ACTION_DRAW) * f32(mass)), mass - 1u);

        if action.kind == ACTION_DRAW {
            let band = Band(first, shortlisted_at(places.end - 1u));
            let kept = Kept(STATUS_OK, band, progress.peaks, first.key, scale, progress.totals.mass);
            let is_drawn = survives && before <= goal && goal < before + queued.weight;
            conclusion = Conclusion(is_drawn, mine.id, exp2(-d) / kept.mass, progress.totals.count, kept);
            break;
        }

        // Whether this survivor may be the first that stays, and whether it stays.
        var verdict = vec2(before <= select(goal, u32(action.value) - 1u, counts));
        if MIN_KEEP && counts && d > RANKED_DISTANCE {
            // The mark before this one went by rank.
            verdict = vec2(mine.key >= shortlisted_at(marked.end - 1u).key);
        }
        if survives && !cuts_by_mass(action) && !counts {
            verdict = judge_by_threshold(lane, job, progress, action, places, mine.key);
        }
        if DYNAMIC && is_dynamic {
            let rest = Totals(max(progress.totals.mass, 1.0), mean, progress.totals.count - 1u);
            let heat = heat_of(job.dynamic, Field(first.key, heaviest, rest));
            progress.scale = heat.scale;
            verdict.y = verdict.x || !heat.is_greedy;
        }
        if survives && verdict.x {
            atomicMin(&(*survivors).start, lane);
        }
        if survives && verdict.y {
            atomicMax(&(*survivors).end, lane + 1u);
        }
        workgroupBarrier();
        var left = Places(atomicLoad(&(*survivors).start), atomicLoad(&(*survivors).end));
        if MIN_KEEP && marks(action) {
            marked = left;
            left = places;
        }
        if MIN_KEEP && heeds_min_keep(action) {
            if action.kind != ACTION_XTC {
                left = Places(min(left.start, marked.start), max(left.end, marked.end));
            } else if left.end - left.start < job.min_keep {
                left = places;
            }
        }
        places = left;
    }
    return conclusion;
}
