// What a kernel can bind. The records and the upper-case constants come from `src/kernels/`.

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> jobs: array<Job>;
// 2 holds the logits and 4 the scratch areas. Their types depend on the kernel.
@group(0) @binding(3) var<storage, read_write> states: array<State>;
// For a dispatch that only some jobs need: what each row of its workgroups is to do.
@group(0) @binding(5) var<storage> tasks: array<Task>;
@group(0) @binding(6) var<storage, read_write> results: array<u32>;
@group(0) @binding(7) var<storage, read_write> output: array<u32>;
@group(0) @binding(8) var<storage> words: array<u32>;
@group(0) @binding(9) var<storage> masks: array<u32>;
@group(0) @binding(10) var<storage> drafts: array<u32>;
@group(0) @binding(11) var<storage, read_write> sequences: array<u32>;
// At the same places as their tokens.
@group(0) @binding(12) var<storage, read_write> sequence_logprobs: array<u32>;
@group(0) @binding(13) var<storage> actions: array<Action>;
@group(0) @binding(14) var<storage> scored_tokens: array<u32>;
@group(0) @binding(15) var<storage> operations: array<Operation>;
@group(0) @binding(16) var<storage> draft_rows: array<u32>;
// Beside the params, they are all that changes from one step of a batch to the next.
@group(0) @binding(17) var<storage> uniforms: array<Uniforms>;

fn has(bits: u32, wanted: u32) -> bool {
    return (bits & wanted) != 0u;
}

// A status word. The stamp tells this step's results from zeros and from an earlier step's.
fn stamped(status: u32, finish: u32) -> u32 {
    return (params.stamp << STAMP_SHIFT) | (finish << FINISH_SHIFT) | status;
}

fn draw_uniform(job: Job) -> f32 {
    return select(uniforms[job.record].draw, uniforms[job.record].redraft, has(job.flags, FLAG_DRAFT_MODEL));
}

// The same index. Apple's compiler may move a load from a fixed place in workgroup memory above a
// barrier, and cannot tell that this place is fixed.
fn unfixed(ix: u32) -> u32 {
    return ix + params.zero;
}

// A zero that is not known until `result` is. Left to itself, a compiler starts on all the tokens at
// once and runs out of registers. Given this, it finishes with some before it starts on the next.
fn not_before(result: u32) -> u32 {
    return result & params.zero;
}

// For a loop over the bits that are set.
fn without_lowest_bit(bits: u32) -> u32 {
    return bits & (bits - 1u);
}
