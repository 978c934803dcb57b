// A job's earlier tokens: a sequence on the device, or ids from the host.
// import shared/bindings

// A sequence is this header, then its tokens.
const SEQUENCE_GENERATION = 0u;
const SEQUENCE_PROMPT_LENGTH = 1u;
// How many drafts stand past its end.
const SEQUENCE_DRAFTED = 2u;
// The DRAWN_WORDS start here.
const SEQUENCE_LENGTH = 3u;
const SEQUENCE_FINISH = 4u;
// The tokens from this position on were appended, and no request's stop rules have seen them.
const SEQUENCE_JUDGED = 5u;
// The words of a `Carried`. Each is UNSET until a draw has set it.
const SEQUENCE_STATE = 6u;
// Those words again, as they were before the latest draw.
const SEQUENCE_EARLIER = SEQUENCE_LENGTH + DRAWN_WORDS;

fn copy_drawn_words(sequence: u32, source: u32, destination: u32) {
    for (var word = 0u; word < DRAWN_WORDS; word++) {
        sequences[sequence + destination + word] = sequences[sequence + source + word];
    }
}

fn entry_at(sequence: u32, position: u32) -> u32 {
    return sequence + SEQUENCE_HEADER + position;
}

struct History {
    length: u32,
    prompt_length: u32,
    // May exceed what is stored: the host sends only what some rule looks at.
    output_length: u32,
}

fn is_stale(job: Job) -> bool {
    return has(job.flags, FLAG_SEQUENCE) && sequences[job.history.at + SEQUENCE_GENERATION] != job.history.generation;
}

fn history_of(job: Job) -> History {
    // A stale sequence's slot holds another's tokens.
    if is_stale(job) {
        return History();
    }
    if has(job.flags, FLAG_SEQUENCE) {
        let drafts = min(job.history.drafts, sequences[job.history.at + SEQUENCE_DRAFTED]);
        let stored = sequences[job.history.at + SEQUENCE_LENGTH] + drafts;
        let prompt_length = sequences[job.history.at + SEQUENCE_PROMPT_LENGTH];
        return History(stored, prompt_length, stored - prompt_length);
    }
    return History(job.history.length, job.history.prompt_length, job.history.output_length);
}

fn history_token(job: Job, position: u32) -> u32 {
    if has(job.flags, FLAG_SEQUENCE) {
        return sequences[entry_at(job.history.at, position)];
    }
    return words[job.history.at + position];
}

fn state_of_sequence(sequence: u32) -> vec3u {
    let at = sequence + SEQUENCE_STATE;
    return vec3(sequences[at], sequences[at + 1u], sequences[at + 2u]);
}

// The sequence's own words go before the request's.
fn carried_by(job: Job) -> Carried {
    var stored = vec3(UNSET);
    if has(job.flags, FLAG_SEQUENCE) {
        stored = state_of_sequence(job.history.at);
    }
    let given = bitcast<vec3u>(vec3(job.carried.mu, job.carried.sum, job.carried.weight));
    let state = bitcast<vec3f>(select(stored, given, stored == vec3(UNSET)));
    return Carried(state.x, state.y, state.z);
}
