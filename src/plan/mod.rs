//! From a batch to a [`Plan`]: the bytes to upload, the ranges to bind and the dispatches to
//! record. Nothing here knows wgpu.

mod area;
mod dispatcher;
mod inputs;
mod jobs;
mod kinds;
mod place;
mod planner;
pub mod reservation;
pub mod results;
mod schedule;
pub mod searches;
pub mod sequences;
mod slices;
mod step;
mod token_layout;

pub use inputs::{DeviceLimits, Inputs, Rows, Words};
pub use planner::Planner;
pub use token_layout::{TokenLayout, slots_of};

use crate::kernels::records::Params;
use crate::kernels::{Binding, Family, Variant};
use crate::stages::Upload;

/// The buffers that a plan refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "bridge", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub enum Resource {
    /// What holds for every step of a batch: jobs, actions and lists.
    Upload,
    /// What is new at each: params and uniforms.
    StepUpload,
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

    /// `alignment` is a power of two.
    pub fn covering(resource: Resource, start: u64, end: u64, alignment: u64) -> Self {
        let offset = start & !(alignment - 1);
        Self { resource, offset, size: end - offset }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub family: Family,
    /// By [`Binding`]. Only those of the family are bound.
    pub ranges: [Range; Binding::COUNT],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dispatch {
    pub variant: Variant,
    pub group: usize,
    pub workgroups: [u32; 2],
}

#[derive(Debug, Default)]
pub struct Plan {
    pub upload: Upload,
    /// The params, each at an offset that can be bound, follow the uniforms.
    pub step_upload: Vec<u32>,
    pub groups: Vec<Group>,
    pub dispatches: Vec<Dispatch>,
    pub scratch_bytes: u64,
    pub results_bytes: u64,
    pub tokens_bytes: u64,
    pub limits: DeviceLimits,
}

impl Plan {
    /// It keeps its memory.
    pub fn clear(&mut self, limits: DeviceLimits) {
        self.upload.clear();
        self.step_upload.clear();
        self.groups.clear();
        self.dispatches.clear();
        (self.scratch_bytes, self.results_bytes, self.tokens_bytes, self.limits) = (0, 0, 0, limits);
    }

    fn aligned(&self, words: usize) -> usize {
        words.next_multiple_of(self.limits.alignment as usize / 4)
    }

    /// Adds what `fill` does to the upload, at an offset that can be bound.
    pub fn push_with(&mut self, fill: impl FnOnce(&mut Upload)) -> Range {
        let start = self.aligned(self.upload.words());
        self.upload.pad_to(start);
        fill(&mut self.upload);
        self.range_from(start)
    }

    pub fn push(&mut self, words: &[u32]) -> Range {
        self.push_with(|upload| _ = upload.push(words))
    }

    /// The upload from this word on.
    pub fn range_from(&mut self, start: usize) -> Range {
        // A binding may not be empty.
        self.upload.pad_to(self.upload.words().max(start + 1).next_multiple_of(4));
        Range::covering(Resource::Upload, 4 * start as u64, 4 * self.upload.words() as u64, self.limits.alignment)
    }

    pub fn push_params(&mut self, params: Params) -> Range {
        let start = self.aligned(self.step_upload.len());
        self.step_upload.resize(start, 0);
        self.step_upload.extend_from_slice(bytemuck::cast_slice(&[params]));
        // Some back ends round a uniform buffer's size up to 16 bytes.
        self.step_upload.resize(self.step_upload.len().next_multiple_of(4), 0);
        let (offset, end) = (4 * start as u64, 4 * self.step_upload.len() as u64);
        Range::covering(Resource::StepUpload, offset, end, self.limits.alignment)
    }

    /// Where the step's upload starts, in bytes, if one buffer holds both.
    pub fn step_upload_offset(&self) -> u64 {
        4 * self.aligned(self.upload.words()) as u64
    }
}

#[cfg(test)]
mod tests;
