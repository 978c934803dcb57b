//! Every size limit. Anything larger is refused, with its figure, before work is recorded.
//!
//! One more comes from the device: a batch's masks, its host data (histories, biases and masks),
//! its results and a pool of sequences, at 4 bytes a token, must each fit one storage binding,
//! which is 128 MiB at the default limits. Logits and dense outputs may be as large as a buffer.
//!
//! So must one request's rows, from its own to its `guidance_row`, and its scratch memory. That bounds its drafts: to 31 at the largest
//! vocabulary in f32, and to about 16 at 262,144 tokens with penalties over a history as long. For more,
//! use 16-bit logits, a `penalty_window`, or a device with a larger `max_storage_buffer_binding_size`.

/// Tokens in a row, not counting padding.
pub const MAX_VOCAB: u32 = 1 << 20;

/// Requests in a batch.
pub const MAX_REQUESTS: u32 = 1 << 20;

/// Tokens in a history, on the host or on the GPU.
pub const MAX_HISTORY: u32 = 1 << 20;

/// Stop tokens in a request.
pub const MAX_STOP_TOKENS: u32 = 256;

/// Top logprobs in a request.
pub const MAX_TOP_LOGPROBS: u32 = 128;

/// The k of [`Output::SortedTopK`](crate::Output::SortedTopK). A request's `top_k` has no limit.
pub const MAX_SORTED: u32 = 1024;

/// Draft tokens in a request, as a chain or as a tree.
pub const MAX_DRAFTS: u32 = 64;

/// Beams of a search.
pub const MAX_BEAMS: u32 = 16;

/// Candidates that one beam lists in a step: the beams plus the stop tokens and sequences or, if
/// that is less, the beams times the greater of 2 and one more than the stop tokens.
pub const MAX_BEAM_DEPTH: u32 = 64;

/// A search's `max_tokens`.
pub const MAX_SEARCH_TOKENS: u32 = 1 << 16;

/// Entries of a request's `sequence_bias`, and of its `bad_words_ids`.
pub const MAX_PATTERNS: u32 = 8192;

/// Entries of a set of [`Breakers`](crate::Breakers).
pub const MAX_BREAKERS: u32 = 1 << 16;

/// Entries of a request's `stop_sequences`.
pub const MAX_STOP_SEQUENCES: u32 = 16_384;

/// Ids in one entry of any of those four lists, and in a thinking marker.
pub const MAX_PATTERN_LENGTH: u32 = 64;

/// A request's `no_repeat_ngram_size`, and its `dry_allowed_length`.
pub const MAX_REPEAT_LENGTH: u32 = 1024;

/// Entries of a request's `forced_tokens`, and of its `banned_tokens`.
pub const MAX_POSITIONS: u32 = 1024;

/// Tokens in one entry of either.
pub const MAX_TOKENS_AT_POSITION: u32 = 256;

/// Tokens that a request scores.
pub const MAX_SCORED: u32 = 4096;
