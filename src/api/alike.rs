//! Requests that differ only in their places and their uniforms, and so can share their checks and their plan.

use super::{Mask, Request};

impl Request {
    /// Which of the fields that may differ it has.
    fn outline(&self) -> [bool; 6] {
        let has_mask_row = matches!(self.mask, Some(Mask::Row(_)));
        let has_sequence = self.sequence.is_some();
        [
            self.guidance_row.is_some(),
            self.mask.is_some(),
            has_mask_row,
            self.uniform.is_some(),
            self.seed.is_some(),
            has_sequence,
        ]
    }

    /// Whether it is one job, with no list or coin of its own.
    pub(crate) fn can_share(&self) -> bool {
        let has_lists =
            !self.prompt.is_empty() || !self.output.is_empty() || !matches!(self.mask, None | Some(Mask::Row(_)));
        !has_lists && self.draft.is_none() && self.beams == 0
    }

    pub(crate) fn is_alike(&self, other: &Self) -> bool {
        self.agrees_with(other) && self.outline() == other.outline()
    }
}
