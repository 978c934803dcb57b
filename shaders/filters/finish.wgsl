// One workgroup a job. Ends a pass over the row: adds up what the pass left for each chunk, and
// finds the action's exact cutoff if it has one. If the draw comes next, it draws. If not, it leaves
// the narrower band and its totals for the next round.
// import cut/cut
// import filters/thresholds
// import filters/conclusion

// For `shared/tally`: the runs' weights, and with a cut its own tally too.
const TALLIES = 1u + u32(CUTS);

// The next action, with TOP_IS_UNKNOWN beside it.
var<workgroup> sh_next: atomic<u32>;
// `select` finds the top, but does not run before a plain draw, nor after an action that drops the top.
const TOP_IS_UNKNOWN = 1u << 31u;

// For `filters/draw`, with the function below: the band's tokens, by their weights.
struct Urn {
    row: Row,
    band: Band,
    f: Falloff,
}

fn urn_weights(urn: Urn, quad: u32) -> vec4f {
    return weights(urn.f, within(quad_tokens(urn.row, quad), urn.band).keys);
}

// What the pass left.
struct Passed {
    peaks: Region,
    weights: Region,
    counts: Region,
    undecided: u32,
    listing: Listing,
    bracket: Bracket,
}

// These loads go out before the action is known, so that a lane waits for both at once.
fn load_passed(lane: u32, job_ix: u32, progress: Progress) -> Passed {
    let area = jobs[job_ix].area;
    var passed: Passed;
    if CUTS {
        passed.undecided = atomicLoad(&states[job_ix].undecided);
        passed.bracket = states[job_ix].bracket;
    }
    if progress.action != NO_ACTION {
        passed.peaks = open_region(lane, progress.peaks);
        passed.weights = open_region(lane, area.weights);
        passed.counts = open_region(lane, area.counts);
        if CUTS {
            passed.listing = open_listing(lane, area, passed.undecided);
        }
    }
    return passed;
}

// Adds the weights of this lane's chunks to their runs, and returns their mass and count.
fn weigh_runs(lane: u32, passed: Passed, f: Falloff) -> Weighed {
    var weighed: Weighed;
    for (var first = 4u * lane; first < params.chunks; first += LOAD_CHUNKS) {
        let peaks = four_of(passed.peaks, first);
        let weights = four_of(passed.weights, first);
        let counts = four_of(passed.counts, first);
        if any(counts != vec4(0u)) {
            let mass = mass_of(peaks, weights, f);
            // The four chunks are half a block, so they lie in one run.
            add_to_bin(runs(), run_of_block(first / WEAVE), mass);
            weighed.mass = wide_add(weighed.mass, mass);
            // If the top is +inf, only its equals count.
            weighed.count += count_beside_top(counts, peaks, f);
        }
    }
    return weighed;
}

// The cutoff is the token at which the count or the weight first exceeds this.
fn goal_of(action: Action, progress: Progress, undecided: u32) -> Wide {
    // Top-k cuts at the k-th token. XTC cuts at the last that reaches its threshold: those are undecided.
    let count = select(action.value, f32(undecided), action.kind == ACTION_XTC);
    return wide_of(select(max(count - 1.0, 0.0), action.value * progress.totals.mass, cuts_by_mass(action)));
}

// Looks in `gather`'s list if that holds the undecided tokens, and otherwise in the row.
fn search_for(action: Action, order: Order, job: Job, progress: Progress, passed: Passed) -> Search {
    let bracket = passed.bracket;
    let count = passed.undecided;
    var search: Search;
    search.goal = goal_of(action, progress, count);
    search.undecided = Undecided(count, passed.listing, row_of(job), progress.band);
    // Unless it is bounded, a goal beyond the undecided tokens means that the bracket missed.
    search.is_bounded = contains(bracket.maybe, progress.band);
    if action.kind == ACTION_XTC {
        // Its bracket is no estimate, so the cutoff cannot lie beyond it.
        search.undecided.band = bracket.maybe;
        search.is_bounded = true;
    }
    // These two only spread the tokens over the bins. Any outside them go into the end bins.
    var first = bracket.sure.last;
    var last = bracket.maybe.last;
    if !is_listed(action, count) {
        search.undecided.listed = NOWHERE;
        search.is_bounded = true;
        first = FIRST_RANK;
        last = search.undecided.band.last;
    }
    search.window = first_window(order, later(first, Rank(progress.top, 0u)), last);
    return search;
}

// A short row has no list, and a list that overflowed is incomplete.
fn is_listed(action: Action, count: u32) -> bool {
    return gathers(action) & (count <= params.list_capacity);
}

fn band_after(band: Band, action: Action, order: Order, cutoff: Rank) -> Band {
    if action.kind == ACTION_TYPICAL_P {
        // In this order a key is the complement of the deviation's bits, so that the least comes first.
        let deviation = bitcast<f32>(~cutoff.key);
        return overlap(band, band_around(order.f, order.centre, deviation + TYPICAL_TIE));
    }
    if action.kind == ACTION_XTC {
        return Band(cutoff, band.last);
    }
    // To keep ties is to keep every id at the cutoff's key.
    let last = rank_if(has(action.flags, ACTION_KEEPS_TIES), all_at(cutoff.key), cutoff);
    return Band(band.first, earlier(band.last, last));
}

// Typical-p's mark follows one by rank, which stands with its ties if it ends far from the top.
fn leave_mark(job_ix: u32, order: Order, whole: Band, cut: Band) {
    var marked = cut;
    if order.by_deviation {
        let last_key = states[job_ix].marked.last.key;
        if distance_of(order.f, last_key) > RANKED_DISTANCE {
            marked = Band(whole.first, earlier(whole.last, all_at(last_key)));
        }
    }
    states[job_ix].marked = marked;
}

// Whether `min_keep` makes the action leave the band as it is.
fn is_void(job: Job, action: Action, count: u32, undecided: u32) -> bool {
    // Under XTC all but the last of the undecided tokens would go.
    let leaves_too_few = (action.kind == ACTION_XTC) & (count + 1u - undecided < job.min_keep);
    return marks(action) | (heeds_min_keep(action) & leaves_too_few);
}

// Only the lane that finds the token holds the conclusion, and so writes it.
fn end_pass(lane: u32, job_ix: u32, from_progress: Progress, passed: Passed, next: u32) -> Conclusion {
    let job = jobs[job_ix];
    let action_ix = next & ~TOP_IS_UNKNOWN;
    let action = actions[action_ix];
    var progress = from_progress;
    if has(next, TOP_IS_UNKNOWN) {
        progress = under_top(progress, top_of(max_of(highest_peaks(lane, passed.peaks, HIGHEST_NAN_KEY))));
    }
    // After a dynamic temperature the scale is the progress's, and otherwise the action's own.
    let scale = scale_of(action, progress);
    let f = falloff(progress.top, scale);

    // The pass has weighed the sure tokens. A search of the row takes none as sure, and nor does
    // XTC, whose pass leaves the sums as they were for the measure after it to mend.
    let with_moments = has(action.flags, ACTION_WITH_MOMENTS);
    // This lane's part of the sure tokens, and after the search of all that are kept.
    var own: Weighed;
    if !cuts(action) || (is_listed(action, passed.undecided) && action.kind != ACTION_XTC) {
        own = weigh_runs(lane, passed, f);
        if CUTS && with_moments {
            own.moment = weigh_with_moments(lane, job.area, progress.peaks, f).moment;
        }
    }

    let centre = centre_of(action, progress.totals);
    let order = Order(f, centre, action.kind == ACTION_TYPICAL_P, cuts_by_mass(action), with_moments);
    let stays_whole = is_void(job, action, progress.totals.count, passed.undecided);
    var has_cutoff = false;
    if CUTS && cuts(action) {
        let search = search_for(action, order, job, progress, passed);
        has_cutoff = find_cutoff(lane, search, order, &own);
    }
    // These go into the survey, for `totals_of`. The mass is the runs' total.
    add_to_count(own.count);
    if CUTS && with_moments {
        add_to_moment(own.moment);
    }
    // Its barriers also bring in those totals, and the cutoff.
    let weighed_runs = sum_up_tally(lane, runs());
    progress.totals = totals_of(weighed_runs.running.total);
    // With no cutoff the goal was never crossed, and the whole band stays.
    var band = progress.band;
    if CUTS && has_cutoff {
        band = band_after(band, action, order, cutoff());
    }
    if MIN_KEEP && marks(action) && lane == 0u {
        leave_mark(job_ix, order, progress.band, band);
    }
    if MIN_KEEP && heeds_min_keep(action) && action.kind != ACTION_XTC {
        band = hull(band, states[job_ix].marked);
    }
    if !stays_whole {
        progress.band = band;
    }

    // A draw with no filter before it is the action of the first pass itself.
    let following_ix = action_ix + u32(action.kind != ACTION_DRAW);
    if actions[following_ix].kind == ACTION_DRAW {
        let drawn = draw(lane, Urn(row_of(job), progress.band, f), weighed_runs, draw_uniform(job));
        // Later kernels take logprobs, outputs and residuals from this.
        let distribution = Kept(STATUS_OK, progress.band, progress.peaks, progress.top, scale, progress.totals.mass);
        let prob = drawn.weight / progress.totals.mass;
        let conclusion = Conclusion(drawn.held, drawn.token, prob, progress.totals.count, distribution);
        // A plain draw has skipped `select`, so its row may yet prove NaN or empty.
        return unless_failed(lane, progress.top, conclusion);
    }
    if lane == 0u {
        let stored = &states[job_ix].progress;
        (*stored).action = following_ix;
        (*stored).band = progress.band;
        (*stored).totals = progress.totals;
        // If the top is dropped, a measure follows, which finds the new band's own peaks and totals.
        (*stored).top = select(progress.top, KEY_NONE, drops_top(action));
        (*stored).peaks = select(progress.peaks, job.area.band_peaks, drops_top(action));
    }
    // No lane holds it, so the job goes on to another round.
    return Conclusion();
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let progress = states[job_ix].progress;
    let passed = load_passed(lane, job_ix, progress);
    // What steers a barrier must be known to be the same in every lane, so it goes through `sh_next`.
    if lane == 0u {
        atomicStore(&sh_next, progress.action | select(0u, TOP_IS_UNKNOWN, progress.top == KEY_NONE));
        clear_survey();
    }
    if progress.action != NO_ACTION {
        clear_tally(lane, runs());
        if CUTS {
            clear_tally(lane, CUT_TALLY);
        }
    }
    // Every lane has read the progress before any writes it.
    storageBarrier();
    let next = workgroupUniformLoad(&sh_next);
    if (next & ~TOP_IS_UNKNOWN) != NO_ACTION {
        conclude(job_ix, end_pass(lane, job_ix, progress, passed, next));
    }
}
