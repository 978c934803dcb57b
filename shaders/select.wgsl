// One workgroup a job. Finds the row's top from the chunks' peaks, and ends the job if it has
// failed, is greedy, or keeps so few tokens that a shortlist holds them. Any other job is set up
// for its rounds.
// import outcome
// import rounds
// import shortlist
// import survey
// import tally

var<workgroup> sh_kept: atomic<u32>;

// How many of the invocations say yes, given that those who do come first.
fn count_while(lane: u32, yes: bool) -> u32 {
    if lane == 0u {
        atomicStore(&sh_kept, 0u);
    }
    workgroupBarrier();
    if yes {
        atomicMax(&sh_kept, lane + 1u);
    }
    return workgroupUniformLoad(&sh_kept);
}

// Applies top-k, top-p and min-p to a shortlist. Returns how many tokens they keep, or 0 if that
// depends on tokens beyond the list.
fn filter_shortlist(lane: u32, job: Job, top: u32, best: vec2u, row_last: vec2u, row_mass: vec2u) -> u32 {
    let f = falloff(top, job.filter_scale);
    var min_p_last = row_last;
    if job.log2_min_p > LOG2_ZERO {
        min_p_last = earlier(row_last, vec2(lowest_key_reaching(f, top, job.log2_min_p), LAST_ID));
    }
    // Top-p needs the weight of all that min-p will drop, unless `scan` has weighed it.
    let weighs_list = job.top_p < 1.0 && (job.top_k != 0u || has(job.flags, FLAG_SIGMA));
    let listed = shortlist(lane, row_of(job), best, job.depth, select(min_p_last, row_last, weighs_list));
    let mine = sh_shortlist[lane];

    var kept = listed;
    var settled = listed < job.depth;
    if job.top_k != 0u && job.top_k <= listed {
        kept = job.top_k;
        if has(job.flags, FLAG_KEEP_TIES) {
            kept = count_while(lane, lane < listed && mine.x >= sh_shortlist[job.top_k - 1u].x);
        }
        settled = settled || kept < listed || !has(job.flags, FLAG_KEEP_TIES);
    }
    if weighs_list && !settled {
        kept = 0u;
    } else if job.top_p < 1.0 {
        tally_set(lane, select(vec2(0u), wide_of(weight_of(f, select(top, mine.x, lane < kept))), lane < kept));
        var goal = Goal(vec2(0u), job.top_p);
        if !weighs_list {
            goal = Goal(wide_of(job.top_p * float_of(row_mass)), 0.0);
        }
        let crossing = tally_find(lane, kept, goal);
        let reached = wide_less(goal.amount, crossing.total);
        kept = count_while(lane, lane < select(kept, crossing.slot + 1u, reached) && (reached || settled));
        settled = true;
    }
    if job.log2_min_p > LOG2_ZERO && weighs_list {
        kept = count_while(lane, lane < kept && !precedes(min_p_last, mine));
    }
    return select(0u, kept, settled);
}

fn draw_from_shortlist(lane: u32, job_ix: u32, top: u32, kept: u32) {
    let job = jobs[job_ix];
    let mine = sh_shortlist[min(lane, kept - 1u)];
    let weight = weight_of(falloff(top, job.draw_scale), mine.x);
    // The draw walks the kept tokens by id.
    var place = lane;
    if lane < kept {
        place = 0u;
        for (var i = 0u; i < kept; i++) {
            place += u32(sh_shortlist[i].y < mine.y);
        }
    }
    tally_set(place, select(vec2(0u), wide_of(weight), lane < kept));
    let crossing = tally_find(lane, kept, Goal(vec2(0u), job.u));
    if place == crossing.slot {
        states[job_ix].band = Band(sh_shortlist[0], sh_shortlist[kept - 1u]);
        states[job_ix].mass = crossing.total;
        conclude(job_ix, STATUS_OK, mine.y, weight / float_of(crossing.total), kept);
    }
}

fn prepare_rounds(lane: u32, job_ix: u32, top: u32, last: vec2u) {
    let job = jobs[job_ix];
    if has(job.steps, STEPS_BY_HISTOGRAM) {
        for (var i = lane; i < 2u * BINS; i += LANES) {
            atomicStore(&counters[job_ix].bins[i], 0u);
        }
    }
    if lane == 0u {
        var state: State;
        state.band = Band(vec2(top, 0u), last);
        state.steps = job.steps;
        state.top = top;
        state.mass = wide_total(TOTAL_MASS);
        state.count = atomicLoad(&sh_totals[TOTAL_COUNT]);
        state.bottom = select(1u, atomicLoad(&sh_totals[TOTAL_BOTTOM]), has(job.flags, FLAG_WEIGHS));
        state.zoom = zoom_for(job, state);
        states[job_ix] = state;
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    var last = WHOLE_ROW.last;
    if has(job.flags, FLAG_SIGMA) {
        last = states[job_ix].band.last;
        storageBarrier();
    }
    clear_totals(lane);
    let best = best_peak(lane, job.area);
    let top = top_key(best);
    last = earlier(last, row_end(top));

    if top == KEY_NONE || top > KEY_INF {
        if lane == 0u {
            conclude(job_ix, select(STATUS_NAN, STATUS_EMPTY, top == KEY_NONE), params.fallback_token, 0.0, 0u);
        }
    } else if has(job.flags, FLAG_GREEDY) {
        atomicMin(&sh_totals[TOTAL_FIRST_ID], select(LAST_ID, best.y, best.x == top));
        workgroupBarrier();
        if lane == 0u {
            let first = vec2(top, atomicLoad(&sh_totals[TOTAL_FIRST_ID]));
            states[job_ix].top = top;
            states[job_ix].band = Band(first, first);
            states[job_ix].mass = WIDE_ONE;
            conclude(job_ix, STATUS_OK, first.y, 1.0, 1u);
        }
    } else {
        // With no filter, `finish` adds the chunks up, tile by tile.
        if has(job.flags, FLAG_WEIGHS) && job.steps != STEP_DRAW {
            total_chunks(lane, job.area, falloff(top, job.filter_scale));
        }
        var kept = 0u;
        if job.depth != 0u {
            kept = filter_shortlist(lane, job, top, best, last, wide_total(TOTAL_MASS));
        }
        if kept != 0u && !has(job.steps, STEPS_AFTER_MIN_P) {
            if lane == 0u {
                states[job_ix].top = top;
            }
            draw_from_shortlist(lane, job_ix, top, kept);
        } else {
            prepare_rounds(lane, job_ix, top, select(last, sh_shortlist[max(kept, 1u) - 1u], kept != 0u));
        }
    }
}
