//! What the host and the kernels share. `shaders/common/records.wgsl` explains each field, and a
//! test holds the two layouts together.

use bytemuck::{Pod, Zeroable};

use crate::{Finish, Status, limits};

/// Declares constants here and, through `CONSTANTS`, in every shader.
macro_rules! shared_constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u32 = $value;)*
        pub const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

shared_constants! {
    /// Invocations of a kernel that gives each job one workgroup.
    LANES = 128;
    /// Invocations in a workgroup of a kernel that gives each job one invocation.
    JOB_LANES = 64;
    HISTOGRAM_LANES = 256;
    BINS = 1024;
    WEAVE = 16;
    TILE_CHUNKS = 64;
    TILE_TOKENS = 4096;
    MAX_SORTED = limits::MAX_SORTED;
    NOWHERE = u32::MAX;

    FLAG_GREEDY = 1 << 0;
    /// `scan` adds up weights and counts, not only peaks.
    FLAG_WEIGHS = 1 << 1;
    FLAG_KEEP_TIES = 1 << 2;
    FLAG_SIGMA = 1 << 3;
    FLAG_EDITED = 1 << 4;
    FLAG_BUFFER_MASK = 1 << 5;
    FLAG_SEQUENCE = 1 << 6;
    FLAG_LOGPROBS = 1 << 7;
    FLAG_RAW_LOGPROBS = 1 << 8;
    FLAG_BUFFER_DRAFTS = 1 << 9;
    /// The row holds probabilities, not logits.
    FLAG_PROBABILITIES = 1 << 10;
    /// No `commit` follows, so the kernel that draws the token also stores it.
    FLAG_WRITES_TOKEN = 1 << 11;

    /// A job's steps run from the lowest bit up. This one only weighs the band.
    STEP_MEASURE = 1 << 0;
    STEP_TOP_K = 1 << 1;
    STEP_TOP_P = 1 << 2;
    STEP_MIN_P = 1 << 3;
    STEP_TYPICAL = 1 << 4;
    STEP_REBASE_TYPICAL = 1 << 5;
    STEP_EPSILON = 1 << 6;
    STEP_ETA = 1 << 7;
    STEP_XTC = 1 << 8;
    STEP_REBASE_XTC = 1 << 9;
    STEP_DRAW = 1 << 10;
    STEPS_BY_HISTOGRAM = STEP_TOP_K | STEP_TOP_P | STEP_TYPICAL;
    STEPS_REBASING = STEP_REBASE_TYPICAL | STEP_REBASE_XTC;
    STEPS_AFTER_MIN_P = STEP_DRAW - STEP_TYPICAL;

    STATUS_OK = Status::Ok as u32;
    STATUS_NAN = Status::Nan as u32;
    STATUS_EMPTY = Status::Empty as u32;
    STATUS_FINISHED = Status::Finished as u32;
    STATUS_STALE = Status::Stale as u32;
    /// A position past the end of a speculative run.
    STATUS_UNUSED = 15;
    FINISH_NONE = 0;
    FINISH_STOP = Finish::Stop as u32;
    FINISH_LENGTH = Finish::Length as u32;
    FINISH_FULL = Finish::Full as u32;
    FINISH_NAN = Finish::Nan as u32;
    FINISH_EMPTY = Finish::Empty as u32;

    RESULT_WORDS = 4;
    LOGPROBS_HEADER = 3;
    SEQUENCE_HEADER = 4;
    READ_HEADER = 3;
    NO_LOGPROB = u32::MAX;

    OUTPUT_SCALED = 0;
    OUTPUT_MASKED = 1;
    OUTPUT_PROBABILITIES = 2;

    OPERATION_CREATE = 0;
    OPERATION_APPEND = 1;
    OPERATION_TRUNCATE = 2;
    OPERATION_FORK = 3;
    OPERATION_READ = 4;
}

/// Stands for log2(0): lower than any distance reaches.
pub const LOG2_ZERO: f32 = -1000.0;

/// Only the kernels look inside `State` and `Counters`.
pub const STATE_BYTES: u64 = 96;
pub const COUNTERS_BYTES: u64 = 4 * (3 + BINS as u64);

/// Declares a struct, and for the layout test its fields' names and offsets.
macro_rules! record {
    ($name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }

        #[cfg(test)]
        impl $name {
            pub const FIELDS: &[(&str, usize)] = &[$((stringify!($field), std::mem::offset_of!($name, $field))),*];
        }
    };
}

record!(Params {
    vocab: u32,
    chunks: u32,
    first_job: u32,
    job_count: u32,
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
    run_width: u32,
});

record!(Scale { exponent: i32, mantissa: f32 });

record!(Job {
    start: u32,
    area: u32,
    result: u32,
    slot: u32,
    flags: u32,
    steps: u32,
    filter_scale: Scale,
    draw_scale: Scale,
    u: f32,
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
    lead: u32,
    draft_lead: u32,
    redraw: u32,
});

record!(Operation { kind: u32, sequence: u32, generation: u32, a: u32, b: u32, c: u32 });

impl Scale {
    /// `value` must be a positive, normal f64.
    pub fn of(value: f64) -> Self {
        let exponent = (value.to_bits() >> 52) as i32 - 1023;
        Self { exponent, mantissa: f64::from_bits((value.to_bits() << 12 >> 12) | 1f64.to_bits()) as f32 }
    }
}
