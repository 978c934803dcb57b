//! The records that the host and the kernels share. The WGSL structs are made from these.
//!
//! Every field is a 32-bit scalar or another record, so both languages lay them out alike.

#![allow(dead_code, reason = "many fields are read by the kernels alone")]

use bytemuck::{Pod, Zeroable};

/// An `atomic<u32>` in WGSL.
type Counter = u32;

macro_rules! records {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ident,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
            #[repr(C)]
            pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }
        )*

        pub(super) const WGSL: &str = concat!("alias Counter = atomic<u32>;\n", $(
            "struct ", stringify!($name), " {\n", $("    ", stringify!($field), ": ", stringify!($type), ",\n",)* "}\n",
        )*);

        #[cfg(test)]
        pub(super) const SIZES: &[(&str, usize)] = &[$((stringify!($name), size_of::<$name>())),*];
    };
}

records! {
    /// What all the jobs of one dispatch have in common.
    struct Params {
        vocab: u32,
        chunks: u32,
        /// For each invocation of a pass over the row. At most 32.
        chunks_each: u32,
        first_job: u32,
        job_count: u32,
        /// The first element of the slice's first row in its binding, and the same for the draft model.
        logits_at: u32,
        draft_rows_at: u32,

        list_capacity: u32,
        /// Always zero, which no compiler can know. Only `pinned4`, `not_before` and `unfixed` read it, and each says why.
        zero: u32,

        stamp: u32,
        fallback_token: u32,
        states_at: u32,
        rank_parts: u32,
        /// Nonzero if `score` stood in for `scan`.
        first_is_counted: u32,
        output_at: u32,
        output_kind: u32,
        sequence_capacity: u32,
        slots: u32,
        /// Tokens that `output` has room for in each request's run or sorted list.
        run_width: u32,
        /// Where the rows that the tokens were drawn from follow them, or zero.
        origins_at: u32,
    }

    /// What chance has decided for one position of a request, at one step.
    struct Uniforms {
        draw: f32,
        /// These two are for its draft: whether that passes, and the draft model's own draw.
        accept: f32,
        redraft: f32,
    }

    /// Where each region of a job's scratch memory starts: see `plan/area.rs`.
    struct Area {
        peaks: u32,
        weights: u32,
        counts: u32,
        moments: u32,
        band_peaks: u32,
        raw_peaks: u32,
        raw_weights: u32,
        raw_counts: u32,
        spreads: u32,
        redraws: u32,
        list_keys: u32,
        list_ids: u32,
        overlay: u32,
        is_overruled: u32,
        patches: u32,
        occurrences: u32,
        dry_verdicts: u32,
        patched_quads: u32,
        repeats: u32,
        spans: u32,
        patterns: u32,
        candidates: u32,
    }

    /// One of the parts of a job's work in some dispatch.
    struct Task {
        job: u32,
        part: u32,
        parts: u32,
    }

    /// mantissa * 2^exponent, which no temperature can overflow.
    struct Scale {
        exponent: i32,
        mantissa: f32,
    }

    /// Some entries of `words`.
    struct List {
        at: u32,
        count: u32,
    }

    /// In `masks`, or else in `words`.
    struct MaskPlace {
        words: List,
        is_in_buffer: u32,
    }

    /// One thing to do to a job's band.
    struct Action {
        kind: u32,
        flags: u32,
        /// The stage's setting.
        value: f32,
        /// log2(e) / T, at which it weighs tokens. Zero after a dynamic temperature.
        scale: Scale,
    }

    struct Penalties {
        /// It may be too small for a normal f32.
        repetition: Scale,
        frequency: f32,
        presence: f32,
        window: u32,
        /// Any of the `PENALTY_` flags.
        ways: u32,
    }

    /// In `sequences` under `FLAG_SEQUENCE`. Otherwise in `words`, with these lengths.
    struct HistoryPlace {
        at: u32,
        generation: u32,
        length: u32,
        prompt_length: u32,
        output_length: u32,
        /// How many of the drafts past a sequence's end count as its own.
        drafts: u32,
    }

    struct Stops {
        tokens: List,
        /// How many `min_tokens` bans: those tokens, and any that follow them.
        early_bans: u32,
        /// A trie of the sequences backwards, or `NOWHERE`.
        sequences: u32,
        min_tokens: u32,
        max_tokens: u32,
    }

    /// DRY and the n-gram ban.
    struct Repeats {
        /// No match need be followed further.
        longest: u32,
        ngram: u32,
        dry_window: u32,
        dry_allowed: u32,
        dry_penalties: List,
        /// A trie, or `NOWHERE`.
        breakers: u32,
    }

    struct Guidance {
        /// As a job's, for the unconditional row.
        start: u32,
        scale: f32,
        /// A quarter of a difference of logits that is any wider overflows when it is scaled.
        widest_lead: f32,
    }

    /// It is off if `end` is empty.
    struct Thinking {
        budget: u32,
        start: List,
        end: List,
    }

    /// They are off if `begin` is zero.
    struct Timestamps {
        begin: u32,
        eot: u32,
        /// The output's first token lies before this id.
        initial_end: u32,
    }

    /// Its temperatures run from `low` to `low + span`.
    struct DynamicTemperature {
        low: Scale,
        span: Scale,
        exponent: f32,
        least_tokens: u32,
    }

    struct Mirostat {
        tau: f32,
        eta: f32,
    }

    struct Adaptive {
        target_prob: f32,
        decay: f32,
    }

    /// The words of a `SamplerState`.
    struct Carried {
        mu: f32,
        sum: f32,
        weight: f32,
    }

    /// Tokens in `words`, or in their own buffer under `FLAG_BUFFER_SCORES`.
    struct Scores {
        at: u32,
        stride: u32,
        count: u32,
        results_at: u32,
    }

    /// A job's place among its request's drafts.
    struct Drafting {
        /// Which of the request's rows is its own. For a beam that is all that counts.
        position: u32,
        count: u32,
        /// How many drafts lead to it. In a tree, `words` lists which from `path` on.
        depth: u32,
        path: u32,
        /// In a tree, the position that it follows.
        parent: u32,
        at: u32,
        stride: u32,
        /// This position's draft, unless the drafts are in a buffer.
        host_token: u32,
        /// The job on the draft model's row for this position, or `NOWHERE`.
        model_job: u32,
    }

    struct Searching {
        beams: u32,
        /// The candidates that each beam lists, and those of all the beams that a step looks at.
        depth: u32,
        considered: u32,
        /// `words` has the place and the generation of each of its sequences from here on.
        members: u32,
        length_penalty: f32,
        stops_early: u32,
        /// The least length at which a live beam is judged against the hypotheses.
        hoped_length: u32,
    }

    /// One row under one request. A request with n drafts has n + 1 jobs, and a search one for each beam.
    struct Job {
        row: u32,
        /// The row's first element, from that of its slice's first row.
        start: u32,
        dtype: u32,
        area: Area,
        /// Its place among the results and the uniforms. A job on the draft model has its target's, and stores no result.
        record: u32,
        logprobs_at: u32,
        /// The request's place in `output`.
        slot: u32,
        flags: u32,
        first_action: u32,
        scan_scale: Scale,
        /// For `OUTPUT_SCALED`.
        temperature: Scale,
        top_logprobs: u32,
        /// At `NOWHERE` if all is allowed.
        mask: MaskPlace,
        /// In `words`, laid out as that one. A token must be allowed by each.
        more_masks: List,
        biases: List,
        patterns: List,
        penalties: Penalties,
        repeats: Repeats,
        guidance: Guidance,
        banned: List,
        forced: List,
        thinking: Thinking,
        timestamps: Timestamps,
        dynamic: DynamicTemperature,
        min_keep: u32,
        mirostat: Mirostat,
        adaptive: Adaptive,
        /// For the words that no sequence has set.
        carried: Carried,
        scores: Scores,
        history: HistoryPlace,
        stops: Stops,
        draft: Drafting,
        search: Searching,
    }

    /// A place in rank order.
    struct Rank {
        key: u32,
        id: u32,
    }

    /// A run of rank order, both ends included.
    struct Band {
        first: Rank,
        last: Rank,
    }

    /// Of a band, measured from its top.
    struct Totals {
        mass: f32,
        /// The expected distance from the top.
        mean: f32,
        count: u32,
    }

    /// A draft token, and the target's probability of it.
    struct Proposal {
        token: u32,
        prob: f32,
    }

    struct Acceptance {
        accepted: u32,
        ending: u32,
    }

    /// How far a job has come through its actions.
    struct Progress {
        /// The next one.
        action: u32,
        band: Band,
        /// Where the peaks of the band's own tokens are. They are the row's until an action drops its top.
        peaks: u32,
        /// The band's highest key, or `KEY_NONE` if that is yet to be found.
        top: u32,
        totals: Totals,
        /// A dynamic temperature's.
        scale: Scale,
        /// Set under `FLAG_RECALLS`.
        mu: f32,
    }

    /// What a cut is certain to keep, and what it may keep. The tokens between are undecided.
    struct Bracket {
        sure: Band,
        maybe: Band,
    }

    /// A finished job's final distribution.
    struct Kept {
        status: u32,
        band: Band,
        peaks: u32,
        top: u32,
        scale: Scale,
        mass: f32,
    }

    /// What one dispatch leaves about a job for the next.
    struct State {
        progress: Progress,
        bracket: Bracket,
        /// How many undecided tokens `gather` found.
        undecided: Counter,
        /// Set under `FLAG_RECALLS`.
        is_stale: u32,
        carried: Carried,
        /// What the latest `ACTION_MARKS` found.
        marked: Band,
        /// What adaptive-p's weights add up to, or zero if it leaves the distribution as it is.
        reshaped_mass: f32,
        /// Set under `FLAG_EDITED_LOGPROBS`.
        edited_mass: f32,
        kept: Kept,
        token: u32,
        proposal: Proposal,
        /// Only in a request's first job.
        acceptance: Acceptance,
    }

    /// A change to a sequence, or a read of it.
    struct Operation {
        kind: u32,
        sequence: u32,
        generation: u32,
        /// For a fork the parent, and otherwise the sequence again.
        source: u32,
        source_generation: u32,
        /// Whether the drafts past the source's end count as its own.
        counts_drafts: u32,
        /// The tokens to add. For a read, the most to take and their place in `results`.
        tokens: List,
        /// Where a new prompt ends, a truncation cuts or a read starts.
        position: u32,
    }
}

impl Scale {
    /// `value` must be a positive, normal f64, or zero, whose exponent is below any other's.
    pub fn of(value: f64) -> Self {
        if value == 0.0 {
            return Self { exponent: -4096, mantissa: 0.0 };
        }
        let exponent = (value.to_bits() >> 52) as i32 - 1023;
        Self { exponent, mantissa: f64::from_bits((value.to_bits() << 12 >> 12) | 1f64.to_bits()) as f32 }
    }
}
