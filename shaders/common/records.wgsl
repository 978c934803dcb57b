// The records that the host and the kernels share, and the bindings that hold them.
// The STEP_, FLAG_, STATUS_ and size constants are prepended from `src/records.rs`.

// What all the jobs of one dispatch have in common.
struct Params {
    vocab: u32,
    chunks: u32,
    first_job: u32,
    job_count: u32,

    // Offsets in a job's scratch area, counted in pairs of words. Its peaks come first.
    sums_at: u32,
    moments_at: u32,
    list_at: u32,
    list_capacity: u32,
    overlay_at: u32,
    patches_at: u32,
    patched_quads_at: u32,

    stamp: u32,
    fallback_token: u32,
    logprobs_at: u32,
    logprobs_stride: u32,
    output_at: u32,
    output_kind: u32,
    sequence_capacity: u32,
    first_redraw: u32,
    request_count: u32,
    // Tokens that `output` has room for in each request's run or sorted list.
    run_width: u32,
}

// mantissa * 2^exponent, which no temperature can overflow.
struct Scale {
    exponent: i32,
    mantissa: f32,
}

// One row under one request. A request with n drafts has n + 1 jobs.
struct Job {
    start: u32,
    area: u32,
    result: u32,
    slot: u32,
    flags: u32,
    steps: u32,

    // log2(e) / T, as the filters see it and as the draw does.
    filter_scale: Scale,
    draw_scale: Scale,
    u: f32,
    // How many of the best tokens `select` lists; 0 if it should not try.
    depth: u32,
    top_k: u32,
    top_p: f32,
    sigmas: f32,
    typical_p: f32,
    log2_min_p: f32,
    log2_epsilon: f32,
    log2_eta: f32,
    log2_xtc: f32,
    top_logprobs: u32,

    mask_at: u32,
    mask_words: u32,
    bias_at: u32,
    bias_count: u32,
    repetition: f32,
    frequency: f32,
    presence: f32,
    window: u32,

    // In `sequences` under FLAG_SEQUENCE. Otherwise in `words`, with the three lengths below.
    history_at: u32,
    generation: u32,
    history_length: u32,
    prompt_length: u32,
    output_length: u32,
    stops_at: u32,
    stop_count: u32,
    min_tokens: u32,
    max_tokens: u32,

    position: u32,
    draft_count: u32,
    drafts_at: u32,
    draft_stride: u32,
    accept_u: f32,
    // The request's first target job, its first draft job and its redraw job.
    lead: u32,
    draft_lead: u32,
    redraw: u32,
}

// A run of rank order, from one (key, id) to another, both included.
struct Band {
    first: vec2u,
    last: vec2u,
}

// What one dispatch leaves about a job for the next.
struct State {
    band: Band,
    // The band's weight, measured from the key `top`.
    mass: vec2u,
    // (lowest, highest) keys that this round certainly keeps, and that it may keep.
    sure: vec2u,
    maybe: vec2u,
    // How much of the undecided tokens' measure lies before the cutoff.
    needed: vec2u,
    steps: u32,
    top: u32,
    // No key of the band is lower.
    bottom: u32,
    // The band's expected distance from the top.
    mean: f32,
    // Histogram bins per unit of distance.
    zoom: f32,
    status: u32,
    token: u32,
    draft: u32,
    draft_prob: f32,
    accepted: u32,
    redraws: u32,
}

struct Counters {
    listed: atomic<u32>,
    lowest: atomic<u32>,
    highest: atomic<u32>,
    bins: array<atomic<u32>, BINS>,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> jobs: array<Job>;
// 2 holds the logits and 4 the scratch areas; their types depend on the kernel.
@group(0) @binding(3) var<storage, read_write> states: array<State>;
@group(0) @binding(5) var<storage, read_write> counters: array<Counters>;
@group(0) @binding(6) var<storage, read_write> results: array<u32>;
@group(0) @binding(7) var<storage, read_write> output: array<u32>;
@group(0) @binding(8) var<storage> words: array<u32>;
@group(0) @binding(9) var<storage> masks: array<u32>;
@group(0) @binding(10) var<storage> drafts: array<u32>;
@group(0) @binding(11) var<storage, read_write> sequences: array<u32>;

fn has(bits: u32, wanted: u32) -> bool {
    return (bits & wanted) != 0u;
}
