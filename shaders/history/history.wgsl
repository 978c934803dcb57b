// A job's earlier tokens: a sequence on the device, or ids from the host.
// import shared/bindings

// A sequence is this header, then a (token, logprob) pair for each position.
const SEQUENCE_GENERATION = 0u;
const SEQUENCE_LENGTH = 1u;
const SEQUENCE_PROMPT_LENGTH = 2u;
const SEQUENCE_FINISH = 3u;

fn entry_at(sequence: u32, position: u32) -> u32 {
    return sequence + SEQUENCE_HEADER + 2u * position;
}

struct History {
    length: u32,
    prompt_length: u32,
    // May exceed what is stored: the host sends only the penalty window.
    output_length: u32,
}

fn history_of(job: Job) -> History {
    if has(job.flags, FLAG_SEQUENCE) {
        let stored = sequences[job.history.at + SEQUENCE_LENGTH];
        let prompt_length = sequences[job.history.at + SEQUENCE_PROMPT_LENGTH];
        return History(stored, prompt_length, stored - prompt_length);
    }
    return History(job.history.length, job.history.prompt_length, job.history.output_length);
}
