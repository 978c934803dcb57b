//! Beam search: its handle, its settings' meaning and its results.

use super::{Finish, Request, Sequence, Status};

/// A beam search's beams and hypotheses. A pool of `Sequences` creates it, and a request names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// The first of its sequences. Its pool knows the others.
    pub(crate) lead: Sequence,
    pub(crate) beams: u32,
    pub(crate) prompt_length: u32,
    /// The tokens that its sequences can take after the prompt.
    pub(crate) room: u32,
}

/// When a search that has all its hypotheses is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EarlyStopping {
    /// When the best live beam would not beat the worst of them if it ended now. A file says `false`.
    #[default]
    Heuristic,
    /// At once. A file says `true`.
    Always,
    /// When that beam could not beat the worst of them at any length. A file says `"never"`.
    Never,
}

/// A live beam after a step.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Beam {
    /// Which of the search's beams it is, and so which of its rows it reads in the next step.
    pub index: u32,
    /// The beam of the step before that it goes on from. A beam's best child keeps its index.
    pub parent: u32,
    /// Its latest token.
    pub token: u32,
    /// The sum of its tokens' edited logprobs.
    #[cfg_attr(feature = "serde", serde(with = "super::forms::real"))]
    pub score: f32,
}

/// An output that a search has brought to its end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Hypothesis {
    /// Without the prompt, and with any stop token.
    pub tokens: Vec<u32>,
    /// The sum of their edited logprobs, over their number to the power of `length_penalty`.
    #[cfg_attr(feature = "serde", serde(with = "super::forms::real"))]
    pub score: f32,
    /// [`Finish::Stop`] or [`Finish::Length`].
    pub finish: Finish,
}

/// A search, read back.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SearchUpdate {
    /// [`Status::Ok`], or else there are no hypotheses.
    pub status: Status,
    /// Why it is done, if so. [`Finish::Length`] says that it ran to `max_tokens`.
    pub finish: Option<Finish>,
    /// Those found so far, best first.
    pub hypotheses: Vec<Hypothesis>,
}

impl SearchUpdate {
    pub(crate) fn new(finish: Option<Finish>, hypotheses: Vec<Hypothesis>) -> Self {
        let status = Status::after(finish);
        Self { status, finish, hypotheses: if status == Status::Ok { hypotheses } else { Vec::new() } }
    }
}

impl Request {
    /// Names the search to advance, and takes its number of [`beams`](#structfield.beams).
    #[must_use]
    pub const fn search(mut self, search: Search) -> Self {
        (self.search, self.beams) = (Some(search), search.beams);
        self
    }

    /// What it names in a pool: its sequence, or the first of its search's.
    pub(crate) fn pooled(&self) -> Option<Sequence> {
        self.sequence.or(self.search.map(|search| search.lead))
    }

    /// How many of the best candidates of all its beams a step looks at.
    pub(crate) fn considered_candidates(&self) -> u32 {
        self.beams * (1 + self.stop_tokens.len() as u32).max(2)
    }

    /// How many of those one beam can supply. Any later one has enough before it that do not end.
    pub(crate) fn beam_depth(&self) -> u32 {
        self.considered_candidates().min(self.beams + (self.stop_tokens.len() + self.stop_sequences.len()) as u32)
    }

    /// The least length at which a live beam is judged against the hypotheses.
    pub(crate) fn hoped_length(&self) -> u32 {
        let hopes = self.early_stopping == EarlyStopping::Never && self.length_penalty > 0.0;
        self.max_tokens.filter(|_| hopes).unwrap_or(0)
    }
}
