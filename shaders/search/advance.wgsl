// One workgroup a search. Chooses its next beams and hypotheses, moves their histories, and leaves
// each beam's record: its token, its score in place of a probability and its parent in place of a count.
//
// A beam's best child stays in that beam's sequence and row. The others move into those that are left.
// import search/ranking

const BEAMS = 0u;
const HYPOTHESES = 1u;

// Of the beams, or of the hypotheses.
struct Housing {
    // A bit for each sequence that stays taken, and for each place whose holder needs another.
    taken: atomic<u32>,
    homeless: atomic<u32>,
}

// What a member is to become.
struct Arrival {
    // NOWHERE if nothing.
    candidate: u32,
    score: u32,
    place: u32,
}

var<workgroup> sh_housing: array<Housing, 2>;
// By place: the candidates that live on, and then those of the first `beams` that end.
var<workgroup> sh_chosen: array<u32, 2u * MAX_BEAMS>;
// The old hypotheses, and then the new.
var<workgroup> sh_contenders: array<Rank, 2u * MAX_BEAMS>;
// The last hypothesis's key, if they are all found.
var<workgroup> sh_worst: atomic<u32>;
var<workgroup> sh_arrivals: array<Arrival, 2u * MAX_BEAMS>;

fn choose(lane: u32, search: Searching) {
    for (var ix = lane; ix < search.beams * search.depth; ix += LANES) {
        let candidate = sh_candidates[ix];
        if candidate.rank.key != KEY_NONE && atomicLoad(&sh_has_nan) == 0u {
            let standing = standing_of(search, ix);
            if candidate.finish != FINISH_NONE {
                if standing.place < search.beams {
                    sh_chosen[search.beams + standing.place] = ix;
                }
            } else if standing.live_place < search.beams && standing.place < search.considered {
                sh_chosen[standing.live_place] = ix;
                let stays = standing.live_siblings == 0u;
                atomicOr(&sh_housing[BEAMS].taken, u32(stays) << (ix / search.depth));
                atomicOr(&sh_housing[BEAMS].homeless, u32(!stays) << standing.live_place);
            }
        }
    }
}

fn parent_of(lead_ix: u32, candidate: u32) -> Job {
    return jobs[lead_ix + candidate / jobs[lead_ix].search.depth];
}

// The key of a candidate's score over length ^ `length_penalty`.
fn key_at_length(search: Searching, candidate: u32, length: u32) -> u32 {
    let power = pinned(-search.length_penalty * precise_log2(f32(length)));
    let factor = Scale(i32(floor(power)), pinned(exp2(power - floor(power))));
    let score = bits_of_key(sh_candidates[candidate].rank.key);
    // The usual penalty is a division, which rounds correctly and so keeps ties.
    let mean = over(score & ~SIGN_BIT, bitcast<u32>(f32(length))) | (score & SIGN_BIT);
    return key_of_bits(select(scaled(score, factor), mean, search.length_penalty == 1.0));
}

// Among equal scores, the older goes first.
fn contender(lead_ix: u32, nth: u32) -> Rank {
    let lead = jobs[lead_ix];
    var rank = Rank(KEY_NONE, nth);
    if nth < lead.search.beams {
        let sequence = member_at(lead, lead.search.beams + nth);
        if sequences[sequence + MEMBER_SCORE] != NO_SCORE {
            rank = Rank(key_of_bits(sequences[sequence + MEMBER_SCORE]), sequences[sequence + MEMBER_PLACE]);
        }
    } else if sh_chosen[nth] != NOWHERE {
        let length = history_of(parent_of(lead_ix, sh_chosen[nth])).output_length + 1u;
        rank.key = key_at_length(lead.search, sh_chosen[nth], length);
    }
    return rank;
}

// A contender's place among the hypotheses, or NOWHERE if it is not among the best.
fn contend(beams: u32, nth: u32) -> u32 {
    let own = sh_contenders[nth];
    var place = 0u;
    for (var other = 0u; other < 2u * beams; other++) {
        place += u32(precedes(sh_contenders[other], own));
    }
    if own.key == KEY_NONE || place >= beams {
        return NOWHERE;
    }
    atomicOr(&sh_housing[HYPOTHESES].taken, u32(nth < beams) << nth);
    atomicOr(&sh_housing[HYPOTHESES].homeless, u32(nth >= beams) << place);
    if place + 1u == beams {
        atomicStore(&sh_worst, own.key);
    }
    return place;
}

// The homeless take the free sequences in order.
fn home_of(kind: u32, place: u32) -> u32 {
    var free = ~atomicLoad(&sh_housing[kind].taken);
    for (var ahead = atomicLoad(&sh_housing[kind].homeless) & ((1u << place) - 1u); ahead != 0u; ) {
        ahead = without_lowest_bit(ahead);
        free = without_lowest_bit(free);
    }
    return firstTrailingBit(free);
}

// A lane for each of `sh_chosen`.
fn announce(lane: u32, search: Searching, hypothesis_place: u32) {
    let candidate = sh_chosen[lane];
    if lane < search.beams && candidate != NOWHERE {
        let moves = has(atomicLoad(&sh_housing[BEAMS].homeless), 1u << lane);
        let home = select(candidate / search.depth, home_of(BEAMS, lane), moves);
        sh_arrivals[home] = Arrival(candidate, bits_of_key(sh_candidates[candidate].rank.key), lane);
    } else if lane >= search.beams && hypothesis_place != NOWHERE {
        let home = search.beams + home_of(HYPOTHESES, hypothesis_place);
        sh_arrivals[home] = Arrival(candidate, bits_of_key(sh_contenders[lane].key), hypothesis_place);
    }
}

// Why the search is done after this step, if it is. `best` is the first live candidate.
fn finish_of(lead_ix: u32, best: u32) -> u32 {
    let lead = jobs[lead_ix];
    let hypotheses = &sh_housing[HYPOTHESES];
    if atomicLoad(&sh_has_nan) != 0u {
        return FINISH_NAN;
    }
    if best == NOWHERE {
        let has_any = (atomicLoad(&(*hypotheses).taken) | atomicLoad(&(*hypotheses).homeless)) != 0u;
        let first = sh_chosen[lead.search.beams];
        let is_at_limit =
            first != NOWHERE && history_of(parent_of(lead_ix, first)).output_length + 1u >= lead.stops.max_tokens;
        return select(FINISH_EMPTY, select(FINISH_STOP, FINISH_LENGTH, is_at_limit), has_any);
    }
    let length = max(history_of(parent_of(lead_ix, best)).output_length + 1u, lead.search.hoped_length);
    let may_improve = lead.search.stops_early == 0u && key_at_length(lead.search, best, length) > atomicLoad(&sh_worst);
    return select(FINISH_STOP, FINISH_NONE, may_improve || atomicLoad(&sh_worst) == KEY_NONE);
}

// What a member needs of its parent's header, which is about to change.
struct Legacy {
    length: u32,
    carry: u32,
}

fn legacy_for(lead_ix: u32, candidate: u32) -> Legacy {
    let parent = parent_of(lead_ix, candidate);
    let score = bits_of_key(sh_candidates[candidate].rank.key);
    let added = bitcast<u32>(pinned(bitcast<f32>(plus(score, sequences[parent.history.at + MEMBER_SCORE] ^ SIGN_BIT))));
    let carry = plus(carried_gain(parent, listed_candidate(lead_ix, candidate).y), added ^ SIGN_BIT);
    return Legacy(history_of(parent).length, carry);
}

// The member's history is its parent's by now.
fn settle(lead_ix: u32, member: u32, legacy: Legacy) {
    let lead = jobs[lead_ix];
    let sequence = member_at(lead, member);
    let arrival = sh_arrivals[member];
    if arrival.candidate != NOWHERE {
        give_token(sequence, member, legacy.length, listed_candidate(lead_ix, arrival.candidate).x);
        sequences[sequence + MEMBER_SCORE] = arrival.score;
        sequence_logprobs[sequence + MEMBER_CARRY] = legacy.carry;
        sequences[sequence + MEMBER_PLACE] = arrival.place;
        if member >= lead.search.beams {
            sequences[sequence + SEQUENCE_FINISH] = sh_candidates[arrival.candidate].finish;
        }
    } else if member < lead.search.beams {
        sequences[sequence + MEMBER_SCORE] = NO_SCORE;
    }
}

fn store_record(lead_ix: u32, beam: u32, status: u32, finish: u32) {
    let arrival = sh_arrivals[beam];
    var outcome = Outcome(status, params.fallback_token, 0.0, NOWHERE);
    if arrival.candidate != NOWHERE {
        let parent = arrival.candidate / jobs[lead_ix].search.depth;
        outcome = Outcome(status, listed_candidate(lead_ix, arrival.candidate).x, bitcast<f32>(arrival.score), parent);
    }
    store_result(jobs[lead_ix + beam], outcome);
    results[result_at(jobs[lead_ix + beam]) + RESULT_STATUS] = stamped(status, finish);
}

fn advance(lane: u32, lead_ix: u32) {
    let lead = jobs[lead_ix];
    let beams = lead.search.beams;
    let has_member = lane < 2u * beams;
    let stale = is_search_stale(lead);
    // The first beam's sequence says whether the search is done.
    let earlier_finish = select(sequences[lead.history.at + SEQUENCE_FINISH], FINISH_NONE, stale);
    let is_over = stale || earlier_finish != FINISH_NONE;
    if has_member {
        sh_chosen[lane] = NOWHERE;
        sh_arrivals[lane].candidate = NOWHERE;
    }
    if lane < 2u {
        atomicStore(&sh_housing[lane].taken, 0u);
        atomicStore(&sh_housing[lane].homeless, 0u);
        atomicStore(&sh_worst, KEY_NONE);
        atomicStore(&sh_has_nan, 0u);
    }
    workgroupBarrier();
    load_candidates(lane, lead_ix, is_over);
    workgroupBarrier();
    choose(lane, lead.search);
    workgroupBarrier();
    if has_member {
        sh_contenders[lane] = contender(lead_ix, lane);
    }
    workgroupBarrier();
    var hypothesis_place = NOWHERE;
    if has_member {
        hypothesis_place = contend(beams, lane);
    }
    workgroupBarrier();
    if has_member {
        announce(lane, lead.search, hypothesis_place);
    }
    workgroupBarrier();

    // The hypotheses go first, since their parents' sequences may be taken over.
    for (var member = 2u * beams; member != 0u; member--) {
        let candidate = sh_arrivals[member - 1u].candidate;
        if candidate != NOWHERE {
            inherit(lane, member_at(lead, candidate / lead.search.depth), member_at(lead, member - 1u));
        }
    }
    var finish = earlier_finish;
    var legacy: Legacy;
    if has_member && !is_over {
        // An index that is fixed would let Apple's compiler load it before the barrier.
        finish = finish_of(lead_ix, sh_chosen[unfixed(0u)]);
        if sh_arrivals[lane].candidate != NOWHERE {
            legacy = legacy_for(lead_ix, sh_arrivals[lane].candidate);
        }
    }
    // Every lane has read the headers before any writes them.
    storageBarrier();
    if has_member && !is_over {
        settle(lead_ix, lane, legacy);
        if lane < beams && hypothesis_place != NOWHERE {
            sequences[member_at(lead, beams + lane) + MEMBER_PLACE] = hypothesis_place;
        }
        if lane == 0u {
            sequences[lead.history.at + SEQUENCE_FINISH] = finish;
        }
    }
    if lane < beams {
        let own = select(select(STATUS_OK, STATUS_EMPTY, finish == FINISH_EMPTY), STATUS_NAN, finish == FINISH_NAN);
        let status = select(own, select(STATUS_FINISHED, STATUS_STALE, stale), is_over);
        store_record(lead_ix, lane, status, finish);
    }
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    if has(jobs[group.y].flags, FLAG_BEAM) && jobs[group.y].draft.position == 0u {
        advance(lane, group.y);
    }
}
