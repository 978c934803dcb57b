// Puts the candidates of all a search's beams in order. A candidate's index is its beam times the
// search's depth, plus its place in that beam's list.
// import history/stops
// import scratch
// import search/members
// import shared/arithmetic
// import shared/ranks

struct Candidate {
    // The key of its score, or KEY_NONE if there is none; and as its id, the order among equal scores.
    rank: Rank,
    // Why it ends, if it does.
    finish: u32,
}

var<workgroup> sh_candidates: array<Candidate, MAX_BEAMS * MAX_BEAM_DEPTH>;
var<workgroup> sh_has_nan: atomic<u32>;

// Its token, and what that adds to the score.
fn listed_candidate(lead_ix: u32, ix: u32) -> vec2u {
    let depth = jobs[lead_ix].search.depth;
    return four_words(jobs[lead_ix + ix / depth].area.candidates + 4u * (ix % depth)).xy;
}

// What a candidate adds to its beam's score. With the carry, a long sum is as precise as a short one.
fn carried_gain(job: Job, gain: u32) -> u32 {
    return plus(gain, sequence_logprobs[job.history.at + MEMBER_CARRY]);
}

// A candidate adds just one.
fn new_token(job: Job, added: Added, back: u32) -> u32 {
    return added.latest;
}

// A search that is over has none. A barrier must follow.
fn load_candidates(lane: u32, lead_ix: u32, is_over: bool) {
    let search = jobs[lead_ix].search;
    for (var ix = lane; ix < search.beams * search.depth; ix += LANES) {
        let job_ix = lead_ix + ix / search.depth;
        let job = jobs[job_ix];
        let score = sequences[job.history.at + MEMBER_SCORE];
        let listed = listed_candidate(lead_ix, ix);
        var candidate = Candidate(Rank(KEY_NONE, 0u), FINISH_NONE);
        if !is_over && score != NO_SCORE {
            if listed.y != BITS_NEG_INF {
                let order = sequences[job.history.at + MEMBER_PLACE] * search.depth + ix % search.depth;
                let rank = Rank(key_of_bits(plus(score, carried_gain(job, listed.y))), order);
                candidate = Candidate(rank, finish_after(job, history_of(job), Added(1u, listed.x)));
            }
            if states[job_ix].kept.status == STATUS_NAN {
                atomicStore(&sh_has_nan, 1u);
            }
        }
        sh_candidates[ix] = candidate;
    }
}

// How many candidates come before one: in all, of those that go on, and of those from its own beam that do.
struct Standing {
    place: u32,
    live_place: u32,
    live_siblings: u32,
}

// It stops counting once the candidate is sure to be of no use.
fn standing_of(search: Searching, ix: u32) -> Standing {
    var standing: Standing;
    for (var beam = 0u; beam < search.beams; beam++) {
        for (var nth = 0u; nth < search.depth && standing.live_place < search.beams; nth++) {
            let other = sh_candidates[beam * search.depth + nth];
            if !precedes(other.rank, sh_candidates[ix].rank) {
                break;
            }
            let goes_on = other.finish == FINISH_NONE;
            standing.place++;
            standing.live_place += u32(goes_on);
            standing.live_siblings += u32(goes_on && beam == ix / search.depth);
        }
    }
    return standing;
}
