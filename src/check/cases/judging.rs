//! What the cases have in common: layouts, and judging samples.

use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Dtype, Layout, Request, Sample, reference};

/// Rows that can be read a quad at a time.
pub fn aligned(table: &Table) -> Layout {
    table.layout().offset(8).row_stride(u64::from(table.layout().vocab.next_multiple_of(4)) + 4)
}

/// Rows that start at every remainder.
fn unaligned(table: &Table) -> Layout {
    table.layout().offset(3).row_stride(u64::from(table.layout().vocab) | 1)
}

/// The layout that a type is mostly tested in, then the other. Each pairing compiles kernels of
/// its own, which is most of the suite's time on a software driver.
pub fn both_layouts(table: &Table) -> [Layout; 2] {
    if table.dtype == Dtype::F16 { [unaligned(table), aligned(table)] } else { [aligned(table), unaligned(table)] }
}

/// `make`'s requests for each row of the table.
pub fn for_each_row(table: &Table, make: impl FnMut(u32) -> Vec<Request>) -> Vec<Request> {
    (0..table.layout().rows).flat_map(make).collect()
}

/// The fields that are not at their defaults, for a failure's message.
pub fn brief(request: &Request) -> String {
    let fields = |request: &Request| {
        let text = format!("{request:#?}")
            .replace("\n        ", "")
            .replace("\n    ]", "]")
            .replace("\n    )", ")")
            .replace("    ", "");
        text.lines().map(|field| field.chars().take(60).collect()).collect::<Vec<String>>()
    };
    let defaults = fields(&Request::new(u32::MAX));
    fields(request).into_iter().filter(|field| !defaults.contains(field)).collect::<Vec<_>>().join(" ")
}

impl Suite {
    pub(in super::super) async fn run_batch(&mut self, batch: &Batch<'_>) -> Outcome<Vec<Sample>> {
        let mut encoder = self.encoder();
        let readback = self.encode(&mut encoder, batch)?.read_back(&mut encoder)?;
        self.submit(encoder, readback).await
    }

    pub(in super::super) async fn sample(
        &mut self,
        table: &Table,
        layout: Layout,
        requests: &[Request],
    ) -> Outcome<Vec<Sample>> {
        let logits = self.buffer(&table.bytes(layout));
        self.run_batch(&Batch::new(&logits, layout, requests)).await
    }

    /// Samples, and holds each result to the reference.
    pub(in super::super) async fn judged(
        &mut self,
        table: &Table,
        layout: Layout,
        requests: &[Request],
    ) -> Outcome<Vec<Sample>> {
        let samples = self.sample(table, layout, requests).await?;
        judge(table, requests, &samples)?;
        Ok(samples)
    }
}

pub fn judge(table: &Table, requests: &[Request], samples: &[Sample]) -> Outcome {
    expect!(samples.len() == requests.len(), "{} requests gave {} samples", requests.len(), samples.len());
    requests.iter().zip(samples).try_for_each(|(request, sample)| {
        reference::judge(&table.rows_of(request, 0), request, sample).map_err(|mismatch| {
            Failure(format!("{} x {}, {} {mismatch}", table.layout().vocab, table.dtype, brief(request)))
        })
    })
}

/// Bit for bit.
pub fn same(what: &str, requests: &[Request], expected: &[Sample], got: &[Sample]) -> Outcome {
    expect!(expected.len() == got.len(), "{what}: {} samples became {}", expected.len(), got.len());
    for ((request, expected), got) in requests.iter().zip(expected).zip(got) {
        expect!(expected == got, "{what}: {} gave {expected:?}, then {got:?}", brief(request));
    }
    Ok(())
}
