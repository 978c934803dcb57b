//! What JavaScript can ask of a pool of sequences, on either back end.

use serde::{Deserialize, Serialize};

use crate::api::{Search, Sequence};
use crate::bridge::Span;

/// A sequence's pool, slot and generation, and whether it is a fork.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Handle(u64, u32, u32, bool);

impl From<Handle> for Sequence {
    fn from(Handle(pool, slot, generation, is_fork): Handle) -> Self {
        Self { pool, slot, generation, is_fork }
    }
}

impl From<Sequence> for Handle {
    fn from(Sequence { pool, slot, generation, is_fork }: Sequence) -> Self {
        Self(pool, slot, generation, is_fork)
    }
}

/// A search's first sequence, its beams, the length of its prompt, and its room after that.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct SearchHandle(Handle, u32, u32, u32);

impl From<SearchHandle> for Search {
    fn from(SearchHandle(lead, beams, prompt_length, room): SearchHandle) -> Self {
        Self { lead: lead.into(), beams, prompt_length, room }
    }
}

impl From<Search> for SearchHandle {
    fn from(Search { lead, beams, prompt_length, room }: Search) -> Self {
        Self(lead.into(), beams, prompt_length, room)
    }
}

/// What a change has created.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Started {
    Nothing,
    Sequence(Handle),
    Search(SearchHandle),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Create(Span, Span),
    Fork(Handle),
    Append(Handle, Span),
    AppendPrompt(Handle, Span),
    Truncate(Handle, u32),
    TakeBack(Handle),
    Release(Handle),
    CreateSearch(Span, u32),
    ReleaseSearch(SearchHandle),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Read {
    /// Where each read starts, and the most tokens.
    Sequences(Vec<(Handle, u32)>, u32),
    Searches(Vec<SearchHandle>),
}

pub fn starts(reads: &[(Handle, u32)]) -> Vec<(Sequence, u32)> {
    reads.iter().map(|&(own, from)| (own.into(), from)).collect()
}

pub fn searches(handles: &[SearchHandle]) -> Vec<Search> {
    handles.iter().map(|&own| own.into()).collect()
}
