// A search's sequences: its beams, and then as many hypotheses.
// import history/history

// A member has no state and no drafts, so those words hold its score and its place among its kind, from 0.
const MEMBER_SCORE = SEQUENCE_STATE;
const MEMBER_PLACE = SEQUENCE_DRAFTED;
// At the score's place among the logprobs: what rounding has left out of it, which the next step adds.
const MEMBER_CARRY = MEMBER_SCORE;
// Of a beam that does not live, or a hypothesis that is yet to be found.
const NO_SCORE = UNSET;

fn member_at(lead: Job, member: u32) -> u32 {
    return words[lead.search.members + 2u * member];
}

// Once it is released, any of its slots may be the first to hold another's tokens.
fn is_search_stale(lead: Job) -> bool {
    var stale = false;
    for (var member = 0u; member < 2u * lead.search.beams; member++) {
        let generation = words[lead.search.members + 2u * member + 1u];
        stale |= sequences[member_at(lead, member) + SEQUENCE_GENERATION] != generation;
    }
    return stale;
}

// Makes the sequence `heir` a copy of `parent`, from where their histories part.
//
// Each token has a tag in its logprob's place: the member that it was first given to. Equal tags at one
// position are one token of one step, so all that comes before them is equal too.
fn inherit(lane: u32, parent: u32, heir: u32) {
    let length = sequences[parent + SEQUENCE_LENGTH];
    let heirs_length = sequences[heir + SEQUENCE_LENGTH];
    for (var back = lane; back < length - sequences[parent + SEQUENCE_PROMPT_LENGTH]; back += LANES) {
        let position = length - 1u - back;
        let tag = sequence_logprobs[entry_at(parent, position)];
        if position < heirs_length && sequence_logprobs[entry_at(heir, position)] == tag {
            break;
        }
        sequences[entry_at(heir, position)] = sequences[entry_at(parent, position)];
        sequence_logprobs[entry_at(heir, position)] = tag;
    }
}

fn give_token(sequence: u32, member: u32, position: u32, token: u32) {
    sequences[entry_at(sequence, position)] = token;
    sequence_logprobs[entry_at(sequence, position)] = member;
    sequences[sequence + SEQUENCE_LENGTH] = position + 1u;
}
