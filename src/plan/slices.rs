//! Splits a batch into slices, each within the device's limits on bindings and workgroups.

use super::{Inputs, Range, Resource};
use crate::api::error::at_most;
use crate::{Error, Request};

/// The first and last of some rows or requests.
pub type Span = (u32, u32);

fn join(a: Option<Span>, b: Option<Span>) -> Option<Span> {
    a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// The first of the draft model's rows that the request reads, if it reads any.
pub fn draft_row(request: &Request) -> Option<u32> {
    request.draft.as_ref().filter(|_| request.draft_count() > 0)?.row
}

/// What some requests need bound at once.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub rows: Span,
    pub draft_rows: Option<Span>,
    pub requests: Span,
    pub jobs: u64,
    scratch_bytes: u64,
    /// The jobs of requests with guidance.
    guided: u64,
}

impl Extent {
    fn of(index: u32, request: &Request, scratch_bytes: u64) -> Self {
        let drafts = request.draft_count();
        let draft_rows = draft_row(request).map(|row| (row, row + drafts - 1));
        let jobs = u64::from(request.more_rows() + 1 + draft_rows.map_or(0, |_| drafts));
        let guidance_row = request.guidance().map(|(row, _)| row);
        let other = guidance_row.unwrap_or(request.row);
        let rows = (request.row.min(other), request.row.max(other) + request.more_rows());
        Self {
            rows,
            draft_rows,
            requests: (index, index),
            jobs,
            scratch_bytes,
            guided: guidance_row.map_or(0, |_| jobs),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            rows: (self.rows.0.min(other.rows.0), self.rows.1.max(other.rows.1)),
            draft_rows: join(self.draft_rows, other.draft_rows),
            requests: (self.requests.0.min(other.requests.0), self.requests.1.max(other.requests.1)),
            jobs: self.jobs + other.jobs,
            scratch_bytes: self.scratch_bytes + other.scratch_bytes,
            guided: self.guided + other.guided,
        }
    }

    pub fn logits(&self, inputs: &Inputs<'_>) -> Range {
        inputs.logits.range(Resource::Logits, self.rows, inputs.limits.alignment)
    }

    pub fn draft_logits(&self, inputs: &Inputs<'_>) -> Option<Range> {
        Some(inputs.draft_rows?.range(Resource::DraftRows, self.draft_rows?, inputs.limits.alignment))
    }

    /// The bytes of an [`Output`](crate::Output) that these requests write.
    pub fn output_bytes(&self, inputs: &Inputs<'_>) -> Option<(u64, u64)> {
        let (output, place) = inputs.output?;
        let each = 4 * output.values_per_request(inputs.logits.layout.vocab);
        let at = |request: u32| place.offset + each * u64::from(request);
        Some((at(self.requests.0), at(self.requests.1 + 1)))
    }

    /// Guidance has kernels of its own, so a slice has it for all of its jobs or for none.
    fn can_be_a_slice(&self, inputs: &Inputs<'_>) -> bool {
        [0, self.jobs].contains(&self.guided) && self.check(inputs).is_ok()
    }

    pub fn check(&self, inputs: &Inputs<'_>) -> Result<(), Error> {
        let limit = inputs.limits.binding_bytes;
        let output = self
            .output_bytes(inputs)
            .map(|(start, end)| Range::covering(Resource::Output, start, end, inputs.limits.alignment));
        for range in [Some(self.logits(inputs)), self.draft_logits(inputs), output].into_iter().flatten() {
            at_most(
                "bytes that one request's rows span (use fewer drafts, a nearer guidance row, 16-bit logits or larger bindings)",
                range.size,
                limit,
            )?;
        }
        at_most(
            "bytes of scratch for one request (use fewer drafts, a window on the history or larger bindings)",
            self.scratch_bytes,
            limit,
        )?;
        at_most("workgroups for one request", self.jobs, inputs.limits.workgroups.into())
    }
}

#[derive(Clone, Debug)]
pub struct Slice {
    /// Among [`Slices::order`].
    pub requests: std::ops::Range<usize>,
    pub extent: Extent,
}

#[derive(Debug, Default)]
pub struct Slices {
    /// The requests of one slice after another.
    pub order: Vec<u32>,
    pub slices: Vec<Slice>,
}

impl Slices {
    /// `scratch_bytes` gives those of a request.
    pub fn split(&mut self, inputs: &Inputs<'_>, scratch_bytes: impl Fn(u32) -> u64) -> Result<(), Error> {
        let Self { order, slices } = self;
        let extent_of = |index: u32| Extent::of(index, &inputs.requests[index as usize], scratch_bytes(index));
        order.clear();
        order.extend(0..inputs.requests.len() as u32);
        slices.clear();
        let whole = order.iter().map(|&index| extent_of(index)).reduce(Extent::and);
        if let Some(extent) = whole.filter(|extent| extent.can_be_a_slice(inputs)) {
            slices.push(Slice { requests: 0..order.len(), extent });
            return Ok(());
        }

        // Requests on nearby rows go together, whatever their order in the batch.
        let layout = inputs.logits.layout;
        let row_bytes = layout.row_stride.max(1).saturating_mul(layout.dtype.size());
        let rows_per_binding = ((inputs.limits.binding_bytes - inputs.limits.alignment) / row_bytes).max(1) as u32;
        sort_by_number(order, &|index| {
            let request = &inputs.requests[index as usize];
            (u64::from(request.guidance().is_some()) << 32) + u64::from(request.row / rows_per_binding)
        });

        for (place, &index) in order.iter().enumerate() {
            let extent = extent_of(index);
            match slices.last_mut().map(|slice| (slice.extent.and(extent), slice)) {
                Some((joined, slice)) if joined.can_be_a_slice(inputs) => {
                    (slice.extent, slice.requests.end) = (joined, place + 1);
                }
                _ => {
                    extent.check(inputs)?;
                    slices.push(Slice { requests: place..place + 1, extent });
                }
            }
        }
        Ok(())
    }
}

/// Equals stay in the order of their indices. It allocates nothing, as a stable sort would.
pub fn sort_by_number(requests: &mut [u32], number: &dyn Fn(u32) -> u64) {
    requests.sort_unstable_by_key(|&index| (number(index), index));
}
