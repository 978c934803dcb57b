// Runs a job's remaining steps on a shortlist, one token a lane, and draws from it.
// import filters/shortlist
// import filters/thresholds
// import filters/verdict

// LANES weights add up within one word.
const LIST_ONE = 0x1p24f;

// The survivors, as places in the list.
struct Places {
    start: u32,
    end: u32,
}

// Each step has its own, so that none must be cleared between barriers.
struct Ballot {
    mass: atomic<u32>,
    moment: atomic<u32>,
    // LANES minus the first survivor's place, and the place after the last.
    start: atomic<u32>,
    end: atomic<u32>,
}

var<workgroup> sh_ballots: array<Ballot, MAX_STEPS>;
// Each survivor's position in the step's order, and its weight.
var<workgroup> sh_line: array<vec2u, LANES>;

// A barrier must follow.
fn clear_ballots(lane: u32) {
    if lane < MAX_STEPS {
        atomicStore(&sh_ballots[lane].mass, 0u);
        atomicStore(&sh_ballots[lane].moment, 0u);
        atomicStore(&sh_ballots[lane].start, 0u);
        atomicStore(&sh_ballots[lane].end, 0u);
    }
}

// The weight of the survivors that stand before `position`.
fn weight_before(position: u32, places: Places) -> u32 {
    var before = 0u;
    for (var first = places.start & ~3u; first < places.end; first += 4u) {
        for (var nth = 0u; nth < 4u; nth++) { // unrolled
            let other = sh_line[first + nth];
            before += select(0u, other.y, other.x < position);
        }
    }
    return before;
}

// `first_step` is the one after the top-k that left the list's first `count` tokens.
fn run_on_list(lane: u32, job: Job, from_state: State, first_step: u32, count: u32) -> Verdict {
    var state = from_state;
    var places = Places(0u, count);
    var verdict: Verdict;
    let mine = listed_at(lane);
    var ix = first_step;
    loop {
        let step = steps[ix];
        let ballot = &sh_ballots[ix - first_step];
        let survives = lane >= places.start && lane < places.end;
        let first = listed_at(places.start);
        let scale = scale_of(step, state);
        let d = select(FAR, distance_of(falloff(first.key, scale), mine.key), survives);
        let weight = u32(exp2(-d) * LIST_ONE + 0.5);
        if survives {
            atomicAdd(&(*ballot).mass, weight);
            if step.kind != STEP_DRAW {
                atomicAdd(&(*ballot).moment, u32(round(exp2(-d) * d * LIST_ONE)));
            }
        }
        sh_line[lane] = vec2(select(lane, mine.id, step.kind == STEP_DRAW), weight);
        workgroupBarrier();

        let mass = atomicLoad(&(*ballot).mass);
        let totals = Totals(f32(mass) / LIST_ONE, f32(atomicLoad(&(*ballot).moment)) / f32(mass), places.end - places.start);
        var position = select(lane, mine.id, step.kind == STEP_DRAW);
        if step.kind == STEP_TYPICAL_P {
            let deviation = abs(d - totals.mean);
            sh_line[lane].x = bitcast<u32>(deviation);
            position = bitcast<u32>(max(deviation - TYPICAL_TIE, 0.0)) & ~SIGN_BIT;
            workgroupBarrier();
        }
        let in_line = survives && (cuts_by_mass(step) || step.kind == STEP_DRAW);
        let end = select(places.end, lane, step.kind == STEP_TOP_P);
        let before = weight_before(position, Places(places.start, select(0u, end, in_line)));
        let goal = min(u32(step.value * f32(mass)), mass - 1u);

        if step.kind == STEP_DRAW {
            let band = Band(first, listed_at(places.end - 1u));
            let outcome = Outcome(STATUS_OK, mine.id, exp2(-d) / totals.mass, totals.count);
            verdict = Verdict(survives && goal - before < weight, outcome, Kept(band, first.key, scale, totals.mass));
            break;
        }

        state.top = first.key;
        state.totals = totals;
        let reaching = threshold_key(job, state, step);
        if step.kind == STEP_TEMPERATURE {
            state.scale = dynamic_scale(job.dynamic, totals);
        }
        var stays = true;
        var leads = lane == places.start;
        if cuts_by_mass(step) {
            stays = before <= goal;
            leads = stays;
        } else if step.kind == STEP_FIRST {
            stays = leads;
        } else if step.kind == STEP_XTC {
            // The last token that reaches the threshold leads the rest.
            leads = lane + 1u == places.end || atomicLoad(&sh_list_keys[(lane + 1u) % LANES]) < reaching;
        } else if step.kind != STEP_MEASURE {
            let ties = has(step.flags, STEP_KEEPS_TIES) && mine.key == first.key;
            stays = leads || ties || mine.key >= reaching;
        }
        if survives && leads {
            atomicMax(&(*ballot).start, LANES - lane);
        }
        if survives && stays {
            atomicMax(&(*ballot).end, lane + 1u);
        }
        workgroupBarrier();
        places = Places(LANES - atomicLoad(&(*ballot).start), atomicLoad(&(*ballot).end));
        ix++;
    }
    return verdict;
}
