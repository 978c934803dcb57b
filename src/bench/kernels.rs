//! The kernels that a workload runs, for the cost report. It needs no GPU.

use super::Workload;
use super::workload::DRAFTS;
use crate::plan::{DeviceLimits, Inputs, Rows, plan};
use crate::{Draft, Dtype, Error, Layout, Mask, Request};

/// The name and the WGSL of each dispatch of a batch of six, which may all be `masked`.
pub fn kernels(workload: Workload, dtype: Dtype, vocab: u32, masked: bool) -> Result<Vec<(String, String)>, Error> {
    let request = |index: u32| {
        let mut request = workload.request(index, vocab);
        if let Some(row) = request.draft.as_ref().and_then(|draft| draft.row) {
            request.draft = Some(Draft::new([0; DRAFTS as usize]).row(row));
        }
        if masked { request.mask(Mask::allowing([0])) } else { request }
    };
    let requests: Vec<Request> = (0..6).map(request).collect();
    let rows = Rows {
        layout: Layout::new(dtype, 64, vocab),
        buffer_size: u64::MAX,
        alignment: DeviceLimits::DEFAULT.alignment,
    };
    let inputs = Inputs { draft_rows: Some(rows), ..Inputs::new(&requests, rows, DeviceLimits::DEFAULT) };
    let variants = plan(&inputs, 1)?.0.dispatches.into_iter().map(|dispatch| dispatch.variant);
    Ok(variants.map(|variant| (variant.name(), variant.source())).collect())
}
