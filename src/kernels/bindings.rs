/// A bind group's slots. The discriminant is the binding number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Params,
    Jobs,
    Logits,
    States,
    Scratch,
    Tasks,
    Results,
    Output,
    Words,
    Masks,
    Drafts,
    Sequences,
    SequenceLogprobs,
    Actions,
    ScoredTokens,
    Operations,
    DraftRows,
    Uniforms,
}

impl Binding {
    pub const COUNT: usize = Self::Uniforms as usize + 1;

    pub fn is_written(self) -> bool {
        use Binding::*;
        matches!(self, States | Scratch | Results | Output | Sequences | SequenceLogprobs)
    }
}

/// Kernels of one family share a bind group. None takes more than the 8 storage buffers
/// that a device has by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Filters,
    Recall,
    Matches,
    Edit,
    Overrule,
    Accept,
    Redraw,
    Follow,
    Beam,
    Advance,
    Score,
    Rank,
    Commit,
    Sequence,
    /// No kernel's: it tries whether a buffer can be bound.
    Trial,
}

impl Family {
    pub const MOST_BINDINGS: usize = 9;

    pub fn bindings(self) -> &'static [Binding] {
        use Binding::*;
        match self {
            Self::Filters => &[Params, Jobs, Actions, Logits, States, Scratch, Results, Output, Uniforms],
            Self::Recall => &[Params, Jobs, States, Sequences],
            Self::Matches => &[Params, Jobs, Tasks, Scratch, Words, Drafts, Sequences],
            Self::Edit => &[Params, Jobs, Logits, Scratch, Words, Masks, Drafts, Sequences],
            Self::Overrule => &[Params, Jobs, Logits, States, Scratch, Words, Drafts, Sequences],
            Self::Accept => &[Params, Jobs, Tasks, Logits, DraftRows, States, Scratch, Drafts, Uniforms],
            Self::Redraw => &[Params, Jobs, Tasks, Logits, DraftRows, States, Scratch, Results, Uniforms],
            Self::Follow => &[Params, Jobs, States, Results, Words, Drafts],
            Self::Beam => &[Params, Jobs, Tasks, Logits, States, Scratch, Words],
            Self::Advance => &[Params, Jobs, States, Scratch, Results, Words, Sequences, SequenceLogprobs],
            Self::Score => &[Params, Jobs, Logits, States, Scratch, Words, ScoredTokens],
            Self::Rank => &[Params, Jobs, Tasks, Logits, Scratch, Results, Words, ScoredTokens],
            Self::Commit => &[Params, Jobs, Results, Output, Words, Sequences, SequenceLogprobs],
            Self::Sequence => &[Params, Operations, Results, Words, Sequences, SequenceLogprobs],
            Self::Trial => &[Logits],
        }
    }
}
