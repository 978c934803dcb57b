// `thinking_budget`: whether the past has thought for long enough, and how much of the end marker it has.
// import edits/past

// The lengths of the past at which the latest start marker and the latest end marker were whole, or zero.
var<workgroup> sh_opened: atomic<u32>;
var<workgroup> sh_closed: atomic<u32>;
// One more than the tokens of the end marker that stand already, or zero if it is not due.
var<workgroup> sh_closing: atomic<u32>;

fn clear_thinking() {
    atomicStore(&sh_opened, 0u);
    atomicStore(&sh_closed, 0u);
    atomicStore(&sh_closing, 0u);
}

// Whether the past's first `length` tokens end with each of two markers.
fn ends_with(job: Job, history: History, length: u32, first: List, second: List) -> vec2<bool> {
    let counts = vec2(first.count, second.count);
    var alike = counts <= vec2(length);
    for (var back = 1u; any(alike & (counts >= vec2(back))); back++) {
        let at = vec2(first.at, second.at) + counts - min(counts, vec2(back));
        let token = past_token(job, history, length - back);
        alike &= (counts < vec2(back)) | (vec2(words[at.x], words[at.y]) == vec2(token));
    }
    return alike;
}

// The end marker's next token, or an empty list.
fn closing_token(lane: u32, job: Job, history: History) -> List {
    let thinking = job.thinking;
    let length = past_length(job, history);
    var latest = vec2(0u);
    for (var end = lane + 1u; end <= length; end += LANES) {
        latest = select(latest, vec2(end), ends_with(job, history, end, thinking.start, thinking.end));
    }
    if any(latest != vec2(0u)) {
        atomicMax(&sh_opened, latest.x);
        atomicMax(&sh_closed, latest.y);
    }
    workgroupBarrier();

    let opened = atomicLoad(&sh_opened);
    let is_open = opened != 0u && atomicLoad(&sh_closed) < opened + thinking.end.count;
    let thought = length - opened;
    // A lane tries the start of the end marker that is as long as its number.
    if is_open && thought >= thinking.budget && lane < thinking.end.count && lane <= thought {
        let begun = List(thinking.end.at, lane);
        atomicMax(&sh_closing, select(0u, lane + 1u, ends_with(job, history, length, begun, begun).x));
    }
    let closing = workgroupUniformLoad(&sh_closing);
    return List(thinking.end.at + closing - 1u, min(closing, 1u));
}
