// One workgroup a job. Finds the band's top, and takes the job's steps until one needs another
// pass over the row. A job that fails, is greedy or fits a shortlist ends here.
// import filters/bracket
// import filters/listed
// import filters/survey
// import shared/scratch_quads

var<workgroup> sh_step: atomic<u32>;
var<workgroup> sh_only_first: atomic<u32>;
var<workgroup> sh_first_block: atomic<u32>;
var<workgroup> sh_first_id: atomic<u32>;
var<workgroup> sh_tied: atomic<u32>;

// The first token of the band, which lies in the first block whose peak is the top.
fn first_token(lane: u32, row: Row, state: State, best: Rank) -> Verdict {
    if best.key == state.top {
        atomicMin(&sh_first_block, best.id / BLOCK_TOKENS);
    }
    workgroupBarrier();
    let tokens = within(quad_tokens(row, atomicLoad(&sh_first_block) * BLOCK_QUADS + lane), state.band);
    let id = min_of(select(vec4(LAST_ID), tokens.ids, tokens.keys == vec4(state.top)));
    if id != LAST_ID {
        atomicMin(&sh_first_id, id);
    }
    workgroupBarrier();
    let first = Rank(state.top, atomicLoad(&sh_first_id));
    return Verdict(lane == 0u, Outcome(STATUS_OK, first.id, 1.0, 1u), Kept(Band(first, first), first.key, UNIT_SCALE, 1.0));
}

// Narrows the band by a step that needs no pass. Returns whether only the first token is left.
fn apply_threshold(job: Job, state: ptr<function, State>, step: Step) -> bool {
    let top = (*state).top;
    let key = threshold_key(job, *state, step);
    if step.kind == STEP_TEMPERATURE {
        (*state).scale = dynamic_scale(job.dynamic, (*state).totals);
    }
    (*state).band.last = earlier((*state).band.last, all_at(min(key, top)));
    return key > top && !has(step.flags, STEP_KEEPS_TIES);
}

// How many of the `listed` tokens top-k keeps. With ties that may be more than it can tell.
fn kept_by_top_k(lane: u32, step: Step, listed: u32) -> u32 {
    var kept = min(u32(step.value), listed);
    if has(step.flags, STEP_KEEPS_TIES) {
        if lane >= kept && lane < listed && listed_at(lane).key == listed_at(kept - 1u).key {
            atomicAdd(&sh_tied, 1u);
        }
        kept += workgroupUniformLoad(&sh_tied);
    }
    return kept;
}

fn shortlist_depth(step: Step) -> u32 {
    // Beyond the k-th token, to see where its ties end.
    const TIE_ALLOWANCE = 32u;
    let allowance = select(0u, TIE_ALLOWANCE, has(step.flags, STEP_KEEPS_TIES));
    return select(min(u32(step.value) + allowance, LANES), EXACT_HEAD, step.kind == STEP_TYPICAL_P);
}

fn advance(lane: u32, job_ix: u32, job: Job, from_state: State, first_step: u32) -> Verdict {
    let row = row_of(job);
    var state = from_state;
    let peaks = band_peaks(job, state);
    let best = best_peaks(lane, peaks, ABOVE_NAN);
    let top = top_of(best);
    if has_failed(top) {
        return failure(lane, top);
    }
    state.top = top;
    state.band.last = earlier(state.band.last, all_at(lowest_key_beside(top)));

    if ROUNDS && first_step == job.first_step && has(job.flags, FLAG_WEIGHS) {
        let with_moments = has(job.flags, FLAG_MOMENTS);
        let summaries = Summaries(job.area, peaks, job.area + params.weights_at, with_moments, with_moments);
        add_to_totals(weigh_run(lane, summaries, falloff(top, job.scan_scale)));
        workgroupBarrier();
        state.totals = totals_under(top);
    }

    var ix = first_step;
    var only_first = false;
    if ROUNDS || LISTS {
        for (; has(steps[ix].flags, STEP_IS_THRESHOLD); ix++) {
            only_first |= apply_threshold(job, &state, steps[ix]);
        }
    }
    let step = steps[ix];
    var takes_first = step.kind == STEP_FIRST || !(ROUNDS || LISTS);
    if ROUNDS {
        if only_first {
            atomicStore(&sh_only_first, 1u);
        }
        takes_first |= workgroupUniformLoad(&sh_only_first) != 0u;
    }
    if takes_first {
        return first_token(lane, row, state, earlier(best[0], best[1]));
    }

    // The list's capacity is the vocabulary's own until that is a few thousand.
    let estimates = BRACKETS && cuts(step) && step.kind != STEP_XTC && params.vocab > params.list_capacity;
    var listed = 0u;
    if LISTS && (has(step.flags, STEP_IS_LISTED) || (estimates && step.kind == STEP_TYPICAL_P)) {
        listed = shortlist(lane, row, peaks, best, shortlist_depth(step), state.band);
    }
    if LISTS && has(step.flags, STEP_IS_LISTED) {
        let kept = kept_by_top_k(lane, step, listed);
        let ties_run_on = has(step.flags, STEP_KEEPS_TIES) && kept == shortlist_depth(step);
        if !ties_run_on && !has(step.flags, STEP_LEAVES_LIST) {
            return run_on_list(lane, job, state, ix + 1u, kept);
        }
        let last = listed_at(kept - 1u);
        state.band.last = earlier(state.band.last, rank_if(ties_run_on, all_at(last.key), last));
        ix++;
    }

    if ROUNDS {
        state.step = ix;
        if lane == 0u {
            states[job_ix] = state;
            atomicStore(&counters[job_ix], 0u);
        }
        var bracket = Bracket(Band(state.band.first, BEFORE_ALL), state.band);
        if step.kind == STEP_XTC {
            // Its cutoff is the last token that reaches the threshold.
            bracket.maybe.last = earlier(state.band.last, all_at(threshold_key(job, state, step)));
        } else if estimates && !has(step.flags, STEP_IS_LISTED) {
            bracket = bracket_of(lane, row, state, step, listed);
        }
        if lane == 0u {
            states[job_ix].sure = bracket.sure;
            states[job_ix].maybe = bracket.maybe;
        }
    }
    return Verdict();
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    let state = states[job_ix];
    if lane == 0u {
        atomicStore(&sh_step, state.step);
        atomicStore(&sh_only_first, 0u);
        atomicStore(&sh_first_block, LAST_ID);
        atomicStore(&sh_first_id, LAST_ID);
        atomicStore(&sh_tied, 0u);
        clear_survey();
        if BRACKETS {
            clear_bracket();
        }
    }
    if LISTS {
        clear_ballots(lane);
    }
    storageBarrier();
    let first_step = workgroupUniformLoad(&sh_step);
    let kind = steps[first_step].kind;
    if first_step != NO_STEP && kind != STEP_DRAW && kind != STEP_MEASURE {
        conclude(job_ix, job, advance(lane, job_ix, job, state, first_step));
    }
}
