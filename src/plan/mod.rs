//! From a batch to a [`Plan`]: the bytes to upload, the ranges to bind and the dispatches to
//! record. Nothing here knows wgpu.

mod area;
mod dispatcher;
mod inputs;
mod jobs;
mod place;
pub mod reservation;
pub mod results;
mod schedule;
pub mod searches;
pub mod sequences;
mod slices;
mod token_layout;

pub use inputs::{DeviceLimits, Inputs, Rows, Words};
pub use schedule::plan;
pub use token_layout::{TokenLayout, slots_of};

use crate::kernels::{Binding, Family, Variant};
use crate::stages::Upload;

/// The buffers that a plan refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "javascript", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub enum Resource {
    Upload,
    Scratch,
    Results,
    Tokens,
    Output,
    Logits,
    DraftRows,
    Masks,
    DraftTokens,
    ScoredTokens,
    Sequences,
}

impl Resource {
    pub const COUNT: usize = Self::Sequences as usize + 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub resource: Resource,
    pub offset: u64,
    pub size: u64,
}

impl Range {
    pub fn whole(resource: Resource, size: u64) -> Self {
        Self { resource, offset: 0, size }
    }

    pub fn covering(resource: Resource, start: u64, end: u64, alignment: u64) -> Self {
        let offset = start - start % alignment;
        Self { resource, offset, size: end - offset }
    }
}

#[derive(Debug)]
pub struct Group {
    pub family: Family,
    /// By [`Binding`]. Only those of the family are bound.
    pub ranges: [Range; Binding::COUNT],
}

#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub variant: Variant,
    pub group: usize,
    pub workgroups: [u32; 2],
}

#[derive(Debug)]
pub struct Plan<'a> {
    pub upload: Upload<'a>,
    pub groups: Vec<Group>,
    pub dispatches: Vec<Dispatch>,
    pub scratch_bytes: u64,
    pub results_bytes: u64,
    pub tokens_bytes: u64,
    pub limits: DeviceLimits,
}

impl<'a> Plan<'a> {
    pub fn new(limits: DeviceLimits) -> Self {
        let (upload, groups, dispatches) = Default::default();
        Self { upload, groups, dispatches, scratch_bytes: 0, results_bytes: 0, tokens_bytes: 0, limits }
    }

    /// Starts the upload with `words`.
    pub fn begin_with(&mut self, words: Upload<'a>) -> Range {
        self.upload = words;
        self.range_from(0)
    }

    /// Adds to the upload, at an offset that can be bound.
    pub fn push(&mut self, words: &[u32]) -> Range {
        let start = self.upload.words().next_multiple_of(self.limits.alignment as usize / 4);
        self.upload.pad_to(start);
        self.upload.push(words);
        self.range_from(start)
    }

    fn range_from(&mut self, start: usize) -> Range {
        // A binding may not be empty, and some back ends round a uniform's size up to 16 bytes.
        self.upload.pad_to(self.upload.words().max(start + 1).next_multiple_of(4));
        Range::covering(Resource::Upload, 4 * start as u64, 4 * self.upload.words() as u64, self.limits.alignment)
    }
}

#[cfg(test)]
mod tests;
