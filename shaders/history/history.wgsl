// A job's earlier tokens: a sequence on the device, or ids from the host.
// import shared/bindings

// A sequence is this header, then its tokens.
const SEQUENCE_GENERATION = 0u;
const SEQUENCE_LENGTH = 1u;
const SEQUENCE_PROMPT_LENGTH = 2u;
const SEQUENCE_FINISH = 3u;
// Mirostat's, or NO_MU until it has drawn.
const SEQUENCE_MU = 4u;
// How many drafts stand past its end.
const SEQUENCE_DRAFTED = 5u;

const NO_MU = 0xffffffffu;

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

fn mu_of(job: Job) -> f32 {
    var bits = bitcast<u32>(job.mirostat.mu);
    if has(job.flags, FLAG_SEQUENCE) && sequences[job.history.at + SEQUENCE_MU] != NO_MU {
        bits = sequences[job.history.at + SEQUENCE_MU];
    }
    return bitcast<f32>(bits);
}
