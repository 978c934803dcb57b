// Finds where the end of a job's past has occurred before, and which of its patterns it ends with.
// `edit` then applies DRY, the n-gram ban and the sequence biases from what this leaves.
//
// Tokens are counted backwards here: token 0 is the latest. The match at a shift s is how many
// tokens from 0 on equal those from s on, and token s - 1 is the one that would extend it. That is
// the Z algorithm, so a past that only repeats itself costs no more than any other.
// import edits/past
// import history/trie
// import shared/scratch_words

const TABLE_SIZE = 2u * MAX_REPEAT_LENGTH;

// The match at each shift within the latest `longest` tokens alone.
var<workgroup> sh_table: array<u32, TABLE_SIZE>;
// The start of the latest breaker in the upper half, and the tokens after it in the lower.
var<workgroup> sh_breaker: atomic<u32>;

struct Past {
    job: Job,
    history: History,
    length: u32,
}

fn token_back(past: Past, back: u32) -> u32 {
    return past_token(past.job, past.history, past.length - 1u - back);
}

// Extends a match that is known to hold for `known` tokens, up to `most`.
fn extended(past: Past, shift: u32, known: u32, most: u32) -> u32 {
    var matched = known;
    while matched < most && token_back(past, matched) == token_back(past, shift + matched) {
        matched++;
    }
    return matched;
}

// Only a breaker among the latest `reach` tokens can shorten a match.
fn find_latest_breaker(lane: u32, past: Past, reach: u32) {
    let trie = past.job.repeats.breakers;
    for (var start = lane; start < reach; start += LANES) {
        var node = ROOT;
        for (var taken = 0u; taken <= start && node != NOWHERE; taken++) {
            node = child_of(trie, node, token_back(past, start - taken));
            if ends_sequence(trie, node) {
                atomicMin(&sh_breaker, (start << 16u) | (start - taken));
            }
        }
    }
}

// What `edit` must do to the token that would extend a match.
fn verdict_on(past: Past, shift: u32, matched: u32, dry_cap: u32) -> u32 {
    let repeats = past.job.repeats;
    let window = min(past.length, repeats.dry_window);
    let repeated = min(min(matched, dry_cap), window - min(shift, window));
    var verdict = select(0u, MATCH_BANS, repeats.ngram != 0u && matched + 1u >= repeats.ngram);
    if shift <= window && repeated >= repeats.dry_allowed {
        let is_breaker = repeats.breakers != NOWHERE
            && ends_sequence(repeats.breakers, child_of(repeats.breakers, ROOT, token_back(past, shift - 1u)));
        verdict |= select(min(repeated - repeats.dry_allowed + 1u, repeats.dry_penalties.count), 0u, is_breaker);
    }
    return verdict;
}

// A bit for each of `count` shifts from `first` on that can lead to a verdict.
fn candidates_of(past: Past, latest: u32, first: u32, count: u32) -> u32 {
    let repeats = past.job.repeats;
    let needs_no_match = repeats.ngram == 1u || (repeats.dry_window != 0u && repeats.dry_allowed == 0u);
    var candidates = 0u;
    for (var nth = 0u; nth < count; nth++) {
        let matches = token_back(past, min(first + nth, past.length - 1u)) == latest;
        candidates |= u32(matches | needs_no_match) << nth;
    }
    return candidates;
}

// Takes the spans from `first` up to `end`.
fn match_spans(past: Past, shifts: u32, first: u32, end: u32, longest: u32, dry_cap: u32) {
    let span = span_of(shifts);
    let latest = token_back(past, 0u);
    // The latest match that was extended: from shift `left`, up to but not including `right`.
    var left = 0u;
    var right = 0u;
    for (var ix = first; ix < end; ix++) {
        let start = ix * span;
        var judged = 0u;
        let candidates = candidates_of(past, latest, start + 1u, min(span, shifts - start));
        for (var rest = candidates; rest != 0u; rest = without_lowest_bit(rest)) {
            let shift = start + 1u + firstTrailingBit(rest);
            var matched = 0u;
            if shift < right {
                matched = min(sh_table[shift - left], right - shift);
            }
            if shift + matched >= right {
                matched = extended(past, shift, matched, min(longest, past.length - shift));
                left = shift;
                right = shift + matched;
            }
            let verdict = verdict_on(past, shift, matched, dry_cap);
            scratch[past.job.area.repeats + shift - 1u] = verdict;
            judged |= u32(verdict != 0u) << firstTrailingBit(rest);
        }
        scratch[past.job.area.spans + ix] = judged;
    }
}

// A pattern is its ids' place and count, and a value. It holds if the past ends with all but its last id.
fn holds(past: Past, pattern: u32) -> bool {
    let at = words[pattern];
    let needed = words[pattern + 1u] - 1u;
    var matched = 0u;
    while matched < min(needed, past.length) && token_back(past, matched) == words[at + needed - 1u - matched] {
        matched++;
    }
    return matched == needed;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let task = tasks[group.y];
    let job = jobs[params.first_job + task.job];
    if has(job.flags, FLAG_MATCHES) {
        let history = history_of(job);
        let past = Past(job, history, past_length(job, history));
        let invocation = task.part * LANES + lane;
        for (var ix = invocation; ix < job.patterns.count; ix += task.parts * LANES) {
            scratch[job.area.patterns + ix] = u32(holds(past, job.patterns.at + PATTERN_WORDS * ix));
        }

        let shifts = shifts_of(job, history);
        let longest = min(job.repeats.longest, shifts);
        if lane == 0u {
            atomicStore(&sh_breaker, NOWHERE);
        }
        workgroupBarrier();
        for (var shift = 1u + lane; shift < longest; shift += LANES) {
            sh_table[shift] = extended(past, shift, 0u, longest - shift);
        }
        if job.repeats.breakers != NOWHERE {
            let window = min(past.length, job.repeats.dry_window);
            find_latest_breaker(lane, past, min(window, longest + MAX_PATTERN_LENGTH));
        }
        workgroupBarrier();
        let spans = (shifts + span_of(shifts) - 1u) / span_of(shifts);
        let each = (spans + task.parts * LANES - 1u) / (task.parts * LANES);
        if invocation * each < spans {
            let end = min((invocation + 1u) * each, spans);
            match_spans(past, shifts, invocation * each, end, longest, atomicLoad(&sh_breaker) & 0xffffu);
        }
    }
}
