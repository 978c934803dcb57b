// One workgroup a job. Finds the row's top from the chunks' peaks, and ends the job if it has
// failed, is greedy, or keeps so few tokens that a shortlist holds them. Any other job is set up
// for its rounds.
// import outcome
// import rounds
// import shortlist
// import survey
// import tally

// Applies top-k, top-p and min-p to a shortlist. Returns how many tokens they keep, or 0 if that
// depends on tokens beyond the list.
fn filter_shortlist(lane: u32, job: Job, top: u32, best: vec2u, row_last: vec2u) -> u32 {
    let f = falloff(top, job.filter_scale);
    var min_p_last = row_last;
    if job.log2_min_p > LOG2_ZERO {
        min_p_last = earlier(row_last, vec2(lowest_key_reaching(f, top, job.log2_min_p), LAST_ID));
    }
    // Top-p needs the weight of all that min-p will drop, unless `scan` has weighed it.
    let weighs_list = job.top_p < 1.0 && (job.top_k != 0u || has(job.flags, FLAG_SIGMA));
    let listed = shortlist(lane, row_of(job), best, job.depth, select(min_p_last, row_last, weighs_list));
    let mine = sh_shortlist[lane];

    let cut_by_k = job.top_k != 0u && job.top_k <= listed;
    let ties = has(job.flags, FLAG_KEEP_TIES);
    let in_top_k = !cut_by_k || lane < job.top_k || (ties && mine.x == sh_shortlist[job.top_k - 1u].x);
    if lane < listed {
        atomicAdd(&sh_totals[TOTAL_VOTES], u32(in_top_k) | (u32(!precedes(min_p_last, mine)) << 16u));
    }
    tally_set(lane, select(vec2(0u), wide_of(weight_of(f, mine.x)), lane < listed && in_top_k));
    let votes = workgroupUniformLoad(&sh_totals[TOTAL_VOTES]);
    var kept = votes & 0xffffu;
    var settled = listed < job.depth || kept < listed || (cut_by_k && !ties);

    if job.top_p < 1.0 {
        var goal = share_goal(job.top_p);
        if ROUNDS && !weighs_list {
            goal = amount_goal(wide_of(job.top_p * float_of(wide_total(TOTAL_MASS))));
        }
        let crossing = tally_find(lane, kept, goal);
        if crossing.reached && (settled || !weighs_list) {
            kept = crossing.slot + 1u;
            settled = true;
        }
    }
    return select(0u, min(kept, votes >> 16u), settled);
}

// What `select` has decided, held by one invocation.
struct Verdict {
    held: bool,
    status: u32,
    token: u32,
    prob: f32,
    mass: vec2u,
}

fn draw_from_shortlist(lane: u32, job: Job, top: u32, kept: u32) -> Verdict {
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
    let crossing = tally_find(lane, kept, share_goal(job.u));
    return Verdict(place == crossing.slot, STATUS_OK, mine.y, weight / float_of(crossing.total), crossing.total);
}

fn prepare_rounds(lane: u32, job_ix: u32, top: u32, last: vec2u) {
    let job = jobs[job_ix];
    if has(job.steps, STEPS_BY_HISTOGRAM) {
        for (var i = lane; i < BINS; i += LANES) {
            atomicStore(&counters[job_ix].bins[i], 0u);
        }
    }
    if lane == 0u {
        var state: State;
        state.band.last = last;
        state.steps = job.steps;
        state.top = top;
        state.mass = wide_total(TOTAL_MASS);
        state.bottom = select(1u, atomicLoad(&sh_totals[TOTAL_BOTTOM]), has(job.flags, FLAG_WEIGHS));
        states[job_ix].bottom = state.bottom;
        states[job_ix].zoom = zoom_for(job, state, atomicLoad(&sh_totals[TOTAL_COUNT]));
        if BANDS {
            states[job_ix].mean = float_of(wide_total(TOTAL_MOMENT)) / max(float_of(state.mass), 1.0);
        }
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let job_ix = params.first_job + group.y;
    let job = jobs[job_ix];
    var last = WHOLE_ROW.last;
    if BANDS && has(job.flags, FLAG_SIGMA) {
        last = states[job_ix].band.last;
        storageBarrier();
    }
    clear_totals(lane);
    let best = best_peak(lane, job.area);
    let top = top_key(best);
    last = earlier(last, row_end(top));

    let failure = select(STATUS_NAN, STATUS_EMPTY, top == KEY_NONE);
    var verdict = Verdict(lane == 0u, failure, params.fallback_token, 0.0, WIDE_ONE);
    var kept = 0u;
    var steps = 0u;
    if top != KEY_NONE && top <= KEY_INF {
        if has(job.flags, FLAG_GREEDY) {
            atomicMin(&sh_totals[TOTAL_FIRST_ID], select(LAST_ID, best.y, best.x == top));
            last = vec2(top, workgroupUniformLoad(&sh_totals[TOTAL_FIRST_ID]));
            verdict = Verdict(lane == 0u, STATUS_OK, last.y, 1.0, WIDE_ONE);
            kept = 1u;
        } else {
            steps = job.steps;
        }
        var worth_listing = job.depth != 0u;
        // With no filter, `finish` adds the chunks up, tile by tile.
        if ROUNDS && has(job.flags, FLAG_WEIGHS) && steps != STEP_DRAW {
            total_chunks(lane, job.area, falloff(top, job.filter_scale));
            // No token weighs more than one, so a nucleus has at least as many as it weighs.
            let row_weight = f32(workgroupUniformLoad(&sh_totals[TOTAL_MASS + 1u]) / WIDE_ONE.y);
            let only_top_p = job.top_k == 0u && job.log2_min_p == LOG2_ZERO && !has(job.flags, FLAG_SIGMA);
            worth_listing &= !only_top_p || job.top_p * row_weight < f32(job.depth);
        }
        if SHORTLISTS && worth_listing {
            kept = filter_shortlist(lane, job, top, best, last);
            if kept != 0u {
                last = sh_shortlist[kept - 1u];
            }
            if kept != 0u && !has(steps, STEPS_AFTER_MIN_P) {
                verdict = draw_from_shortlist(lane, job, top, kept);
                steps = 0u;
            }
        }
        if ROUNDS && steps != 0u {
            prepare_rounds(lane, job_ix, top, last);
            verdict.mass = wide_total(TOTAL_MASS);
        }
    }

    if verdict.held {
        states[job_ix].band = Band(vec2(top, 0u), last);
        states[job_ix].mass = verdict.mass;
        states[job_ix].top = top;
        states[job_ix].steps = steps;
        if steps == 0u {
            conclude(job_ix, verdict.status, verdict.token, verdict.prob, kept);
        }
    }
}
