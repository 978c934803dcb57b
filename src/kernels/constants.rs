//! The numbers that the host and the kernels share.

use crate::api::{Dtype, Finish, PROBABILITIES, SamplerState, Stage, Status, limits};

/// Declares constants here and, through `CONSTANTS`, in every shader.
macro_rules! shared_constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u32 = $value;)*
        pub(super) const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

shared_constants! {
    /// A job's workgroup has at least so many lanes. They take a block, a tally or a shortlist, and any
    /// further ones only help with the loops over a row.
    FRONT_LANES = 128;
    /// Invocations in a workgroup of a kernel that has no barrier.
    PASS_LANES = 64;
    /// Chunks in a block.
    WEAVE = 8;
    BLOCK_TOKENS = 512;
    OVERLAY_WORDS = 4;
    MAX_SORTED = limits::MAX_SORTED;
    MAX_DRAFTS = limits::MAX_DRAFTS;
    MAX_BEAMS = limits::MAX_BEAMS;
    MAX_BEAM_DEPTH = limits::MAX_BEAM_DEPTH;
    MAX_PATTERN_LENGTH = limits::MAX_PATTERN_LENGTH;
    MAX_REPEAT_LENGTH = limits::MAX_REPEAT_LENGTH;
    TOP_H_TOKENS = Stage::TOP_H_TOKENS;
    NOWHERE = u32::MAX;

    DTYPE_F32 = Dtype::F32 as u32;
    DTYPE_F16 = Dtype::F16 as u32;
    /// The `STORED_DTYPE` of a kernel that reads each job's own.
    DTYPE_ANY = u32::MAX;

    /// `scan` leaves the chunks' weights and counts, not only their peaks.
    FLAG_WEIGHS = 1 << 0;
    FLAG_MOMENTS = 1 << 1;
    FLAG_EDITED = 1 << 2;
    FLAG_BIASES_LAST = 1 << 3;
    FLAG_SEQUENCE = 1 << 4;
    FLAG_LOGPROBS = 1 << 5;
    FLAG_RAW_LOGPROBS = 1 << 6;
    FLAG_BUFFER_DRAFTS = 1 << 7;
    FLAG_DRAFT_MODEL = 1 << 8;
    /// The row holds probabilities, not logits.
    FLAG_PROBABILITIES = 1 << 9;
    /// No `commit` follows, so the kernel that draws the token also stores it.
    FLAG_WRITES_TOKEN = 1 << 10;
    /// `scan` also leaves the peaks and weights of the raw logits.
    FLAG_RAW_SUMMARIES = 1 << 11;
    FLAG_MATCHES = 1 << 12;
    /// `recall` tells it the state that its sequence carries, and whether that is stale.
    FLAG_RECALLS = 1 << 13;
    FLAG_BUFFER_SCORES = 1 << 14;
    FLAG_ONLY_SCORES = 1 << 15;
    /// Its token is a draft, which does not extend its sequence.
    FLAG_DRAFTING = 1 << 16;
    /// The draft that it verifies is the one that its draft model's job draws.
    FLAG_REDRAFTS = 1 << 17;
    FLAG_MIROSTAT = 1 << 18;
    FLAG_GUIDED = 1 << 19;
    /// `overrule` may change its overlay, or make one.
    FLAG_OVERRULED = 1 << 20;
    FLAG_EDITED_LOGPROBS = 1 << 21;
    /// It is the root or a node of a tree of drafts.
    FLAG_TREE = 1 << 22;
    FLAG_BEAM = 1 << 23;
    /// `edit` leaves its penalties and DRY to `penalize`.
    FLAG_PENALIZES_LATE = 1 << 24;
    FLAG_ADAPTIVE = 1 << 25;
    FLAG_FORCED_KEEP_LOGITS = 1 << 26;

    PENALTY_SKIPS_PROMPT = 1 << 0;
    PENALTY_COUNTS_PROMPT = 1 << 1;
    PENALTY_SCALES_LAST = 1 << 2;

    /// What `overrule` leaves in `is_overruled` for a forced token. For timestamps it leaves 1.
    OVERRULED_BY_FORCE = 2;

    /// `spread` leaves a chunk's count in so many low bits of a word, and its exponent above them.
    SPREAD_COUNT_BITS = 8;

    PATTERN_WORDS = 3;
    /// Set in a verdict of `matches`. The rest is one more than a place among DRY's penalties.
    MATCH_BANS = 1 << 31;

    /// Where the token after the accepted drafts comes from.
    ENDING_OWN_DRAW = 0;
    ENDING_RESIDUAL = 1;
    ENDING_PROPOSAL = 2;
    /// There is none, since the draft's probabilities are no such thing.
    ENDING_FAILURE = 3;
    MOST_PROBABILITY = PROBABILITIES.end().to_bits();

    /// The index of the action that a job rests on once it has ended.
    NO_ACTION = 0;
    /// The stages, four marks for `min_keep`, mirostat and the draw.
    MAX_FILTERS = Stage::ALL.len() as u32 + 6;
    /// Each may need an `ACTION_MEASURE`.
    MAX_ACTIONS = 2 * MAX_FILTERS;

    /// Weighs the band. The kinds after `ACTION_DRAW` are the stages: see [`action_kind`].
    ACTION_MEASURE = 1;
    /// Keeps the band's first token: a temperature of zero.
    ACTION_FIRST = 2;
    ACTION_MIROSTAT = 3;
    ACTION_DRAW = 4;

    /// It needs no pass over the row, only the totals.
    ACTION_IS_THRESHOLD = 1 << 0;
    /// A top-h, or a top-k whose tokens fit a shortlist.
    ACTION_IS_SHORTLISTED = 1 << 1;
    /// Some action after it cannot run on the shortlist.
    ACTION_LEAVES_SHORTLIST = 1 << 2;
    ACTION_KEEPS_TIES = 1 << 3;
    /// Its pass also finds the mean distance.
    ACTION_WITH_MOMENTS = 1 << 4;
    /// The chunks' sums hold already, but for those that XTC took tokens from.
    ACTION_MENDS_SUMS = 1 << 5;
    /// A cut in a row so short that `finish` searches all of it, with no bracket and no `gather`.
    ACTION_SEARCHES_ROW = 1 << 6;
    /// A cut by count that drops nothing. It marks the tokens that the next filter must keep.
    ACTION_MARKS = 1 << 7;
    /// It keeps the marked tokens too. XTC counts what it would leave instead.
    ACTION_HEEDS_MIN_KEEP = 1 << 8;

    /// A status word is a stamp, a finish and a status, from its high bits to its low.
    STAMP_SHIFT = 8;
    FINISH_SHIFT = 4;
    STATUS_MASK = (1 << FINISH_SHIFT) - 1;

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

    RESULT_TOKEN = 0;
    RESULT_STATUS = 1;
    RESULT_PROB = 2;
    RESULT_KEPT = 3;
    RESULT_WORDS = 4;

    LOGPROBS_OWN = 0;
    LOGPROBS_LISTED = 1;
    /// The parts of the rank start here, and (token, logprob) pairs follow them.
    LOGPROBS_RANK = 2;

    SCORE_TOKEN = 0;
    SCORE_LOGPROB = 1;
    SCORE_RANK = 2;

    NODE_TOKEN = 0;
    NODE_FIRST_CHILD = 1;
    /// How many children a node of a trie has, with `NODE_ENDS` if a sequence ends at it.
    NODE_CHILDREN = 2;
    NODE_WORDS = 3;
    NODE_ENDS = 1 << 31;

    /// Those of a `Carried`, by their places.
    STATE_WORDS = SamplerState::WORDS as u32;
    /// In a word of a sequence's state that no draw has set.
    UNSET = u32::MAX;
    /// The words of a header that a draw changes. It has them twice, so that the draw can be taken back.
    DRAWN_WORDS = 3 + STATE_WORDS;
    SEQUENCE_HEADER = 3 + 2 * DRAWN_WORDS;

    READ_STATUS = 0;
    READ_LENGTH = 1;
    READ_COUNT = 2;
    /// A hypothesis has its place here, and its score in the first word of the state.
    READ_PLACE = 3;
    READ_STATE = 4;
    /// (token, logprob) pairs follow.
    READ_HEADER = READ_STATE + STATE_WORDS;
    NO_LOGPROB = u32::MAX;

    OUTPUT_SCALED = 0;
    OUTPUT_MASKED = 1;
    OUTPUT_PROBABILITIES = 2;

    OPERATION_CREATE = 0;
    OPERATION_APPEND = 1;
    OPERATION_TRUNCATE = 2;
    OPERATION_FORK = 3;
    OPERATION_READ = 4;
    OPERATION_APPEND_PROMPT = 5;
    OPERATION_CREATE_FIRST_BEAM = 6;
    OPERATION_TAKE_BACK = 7;
}

/// The shaders know it as `ACTION_` and the stage's name in capitals.
pub const fn action_kind(stage: Stage) -> u32 {
    ACTION_DRAW + 1 + stage as u32
}
