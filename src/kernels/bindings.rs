/// A bind group's slots. The discriminant is the binding number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Params,
    Jobs,
    Logits,
    States,
    Scratch,
    Counters,
    Results,
    Output,
    Words,
    Masks,
    Drafts,
    Sequences,
    Steps,
    DraftRows,
    Leads,
    Operations,
    SequenceLogprobs,
    ScoredTokens,
}

impl Binding {
    pub const COUNT: usize = Self::ScoredTokens as usize + 1;

    pub fn is_written(self) -> bool {
        use Binding::*;
        matches!(self, States | Scratch | Counters | Results | Output | Sequences | SequenceLogprobs)
    }
}

/// Kernels of one family share a bind group. Each family fits the default of 8 storage buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Filters,
    Edits,
    Accept,
    Redraw,
    Score,
    Commit,
    Sequence,
}

impl Family {
    pub fn bindings(self) -> &'static [Binding] {
        use Binding::*;
        match self {
            Self::Filters => &[Params, Jobs, Steps, Logits, States, Scratch, Counters, Results, Output],
            Self::Edits => &[Params, Jobs, Logits, States, Scratch, Words, Masks, Drafts, Sequences],
            Self::Accept => &[Params, Jobs, Leads, Logits, DraftRows, States, Scratch, Words, Drafts],
            Self::Redraw => &[Params, Jobs, Leads, Logits, DraftRows, States, Scratch, Results],
            Self::Score => &[Params, Jobs, Logits, States, Scratch, Results, Words, ScoredTokens],
            Self::Commit => &[Params, Jobs, Results, Output, Words, Sequences, SequenceLogprobs],
            Self::Sequence => &[Params, Operations, Results, Words, Sequences, SequenceLogprobs],
        }
    }
}
