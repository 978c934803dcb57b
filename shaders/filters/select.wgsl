// One workgroup a job. Finds the band's top, and takes the job's actions until one needs another
// pass over the row. A job that fails, is greedy or fits a shortlist ends here.
// import bracket/bracket
// import filters/first
// import filters/listed

var<workgroup> sh_action: atomic<u32>;
var<workgroup> sh_only_first: atomic<u32>;
var<workgroup> sh_tied: atomic<u32>;

// What the latest pass left for the chunks.
struct Scanned {
    peaks: Region,
    weights: Region,
}

fn only_token(lane: u32, progress: Progress, first: Rank) -> Conclusion {
    let kept = Kept(STATUS_OK, Band(first, first), progress.peaks, first.key, UNIT_SCALE, 1.0);
    return Conclusion(lane == 0u, first.id, 1.0, 1u, kept);
}

// The totals of the whole row, from the sums that `scan` left.
fn scanned_totals(lane: u32, job: Job, scanned: Scanned, top: u32) -> Totals {
    let f = falloff(top, job.scan_scale);
    if MOMENTS && has(job.flags, FLAG_MOMENTS) {
        add_to_survey(weigh_with_moments(lane, job.area, job.area.peaks, f));
    }
    if !has(job.flags, FLAG_MOMENTS) {
        add_to_mass(mass_of_regions(lane, scanned.peaks, scanned.weights, f));
    }
    workgroupBarrier();
    return totals_of(surveyed_mass());
}

// Narrows the band by an action that needs no pass. Returns whether only the first token is left.
fn apply_threshold(job: Job, progress: ptr<function, Progress>, action: Action) -> bool {
    let top = (*progress).top;
    let key = threshold_key(job, *progress, action);
    (*progress).band.last = earlier((*progress).band.last, all_at(min(key, top)));
    return key > top && !has(action.flags, ACTION_KEEPS_TIES);
}

// How many of the `listed` tokens top-k keeps. With ties that may be more than it can tell.
fn kept_by_top_k(lane: u32, action: Action, listed: u32) -> u32 {
    var kept = min(u32(action.value), listed);
    if has(action.flags, ACTION_KEEPS_TIES) {
        if lane >= kept && lane < listed && shortlisted_at(lane).key == shortlisted_at(kept - 1u).key {
            atomicAdd(&sh_tied, 1u);
        }
        kept += workgroupUniformLoad(&sh_tied);
    }
    return kept;
}

fn shortlist_depth(action: Action) -> u32 {
    // Beyond the k-th token, to see where its ties end.
    const TIE_ALLOWANCE = 32u;
    let allowance = select(0u, TIE_ALLOWANCE, has(action.flags, ACTION_KEEPS_TIES));
    let k = select(u32(action.value), TOP_H_TOKENS, TOP_H && action.kind == ACTION_TOP_H);
    return select(min(k + allowance, FRONT_LANES), EXACT_HEAD, action.kind == ACTION_TYPICAL_P);
}

fn advance(lane: u32, job_ix: u32, from_progress: Progress, scanned: Scanned, first_action: u32) {
    let job = jobs[job_ix];
    let row = row_of(job);
    let highest = highest_peaks(lane, scanned.peaks, HIGHEST_NAN_KEY);
    let top = top_of(max_of(highest));
    var progress = under_top(from_progress, top);
    var ix = first_action;
    var only_first = false;
    // A dynamic temperature needs sums that are fresh, so it always opens its round.
    let is_dynamic = actions[ix].kind == ACTION_TEMPERATURE;
    if WEIGHS && !is_dynamic && first_action == job.first_action && has(job.flags, FLAG_WEIGHS) {
        progress.totals = scanned_totals(lane, job, scanned, top);
    }
    if DYNAMIC && is_dynamic {
        let first = find_first(lane, row, progress, scanned.peaks, max_of(highest));
        let heat = heat_of(job.dynamic, survey_field(lane, job.area, progress, first));
        progress.scale = heat.scale;
        only_first = heat.is_greedy;
        ix++;
    }
    if ROUNDS || LISTS {
        if has(actions[ix].flags, ACTION_IS_THRESHOLD) {
            for (; has(actions[ix].flags, ACTION_IS_THRESHOLD); ix++) {
                only_first |= apply_threshold(job, &progress, actions[ix]);
                if MIN_KEEP && heeds_min_keep(actions[ix]) {
                    progress.band = hull(progress.band, states[job_ix].marked);
                }
            }
        }
    }
    let action = actions[ix];
    var ends_at_first = action.kind == ACTION_FIRST || has_failed(top);
    if ROUNDS && ix != first_action {
        if only_first {
            atomicStore(&sh_only_first, 1u);
        }
        ends_at_first |= workgroupUniformLoad(&sh_only_first) != 0u;
    }

    // The ways on stand side by side. Nested, they would cost a software driver more at every branch.
    var conclusion: Conclusion;
    if ends_at_first {
        let first = find_first(lane, row, progress, scanned.peaks, max_of(highest)).rank;
        conclusion = unless_failed(lane, top, only_token(lane, progress, first));
    }
    let is_shortlisted = !ends_at_first && has(action.flags, ACTION_IS_SHORTLISTED);
    let needs_bracket = cuts(action) && gathers(action) && action.kind != ACTION_XTC;
    let is_estimated = !ends_at_first && !is_shortlisted && needs_bracket;
    var listed = 0u;
    if LISTS && (is_shortlisted || (is_estimated && action.kind == ACTION_TYPICAL_P)) {
        listed = shortlist(lane, row, scanned.peaks, highest, shortlist_depth(action), progress.band);
    }
    var ends_on_shortlist = false;
    if LISTS && is_shortlisted {
        if TOP_H && action.kind == ACTION_TOP_H {
            listed = kept_by_top_h(lane, 0u, listed, scale_of(action, progress), action.value);
        }
        if !TOP_H || action.kind == ACTION_TOP_K {
            listed = kept_by_top_k(lane, action, listed);
        }
        let ties_run_on = has(action.flags, ACTION_KEEPS_TIES) && listed == shortlist_depth(action);
        let last = shortlisted_at(listed - 1u);
        if !marks(action) {
            progress.band.last = earlier(progress.band.last, rank_if(ties_run_on, all_at(last.key), last));
        } else if lane == 0u {
            states[job_ix].marked = Band(progress.band.first, last);
        }
        ends_on_shortlist = !ties_run_on && !has(action.flags, ACTION_LEAVES_SHORTLIST);
        ix++;
    }
    if LISTS && ends_on_shortlist {
        conclusion = run_on_shortlist(lane, job, progress, ix, listed);
    }
    // Before the bracket, which has no registers to spare for it.
    let has_ended = ends_at_first || ends_on_shortlist;
    if has_ended {
        conclude(job_ix, conclusion);
    }

    if ROUNDS && !has_ended && lane == 0u {
        progress.action = ix;
        states[job_ix].progress = progress;
        states[job_ix].bracket = nothing_sure_in(progress.band);
        atomicStore(&states[job_ix].undecided, 0u);
        if action.kind == ACTION_XTC {
            // Its cutoff is the last token that reaches the threshold.
            let threshold = all_at(threshold_key(job, progress, action));
            states[job_ix].bracket.maybe.last = earlier(progress.band.last, threshold);
        }
    }
    if BRACKETS && is_estimated {
        let bracket = estimate_bracket(lane, row, progress, action, listed);
        if lane == 0u {
            states[job_ix].bracket = bracket;
        }
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let progress = states[job_ix].progress;
    // These loads go out before the action is known, so that a lane waits for both at once.
    var scanned: Scanned;
    if progress.action != NO_ACTION {
        scanned.peaks = open_region(lane, progress.peaks);
        if WEIGHS && has(jobs[job_ix].flags, FLAG_WEIGHS) {
            scanned.weights = open_region(lane, jobs[job_ix].area.weights);
        }
    }
    if lane == 0u {
        atomicStore(&sh_action, progress.action);
        atomicStore(&sh_only_first, 0u);
        atomicStore(&sh_tied, 0u);
        clear_first();
        clear_survey();
        if TOP_H {
            clear_top_h();
        }
        if BRACKETS {
            clear_bracket();
        }
    }
    if LISTS {
        clear_shortlist(lane);
        clear_survivors(lane);
    }
    // Every lane has read the progress before any writes it.
    storageBarrier();
    let first_action = workgroupUniformLoad(&sh_action);
    let kind = actions[first_action].kind;
    if first_action != NO_ACTION && kind != ACTION_DRAW && kind != ACTION_MEASURE {
        advance(lane, job_ix, progress, scanned, first_action);
    }
}
