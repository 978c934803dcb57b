//! What the cases have in common: moving data to and from the GPU, and judging samples.

use super::super::gpu::memory::{self, Role};
use super::super::gpu::pool::Pool;
use super::super::{Batch, Readback, wgpu};
use super::{Failure, Outcome, Suite};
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
    pub(super) fn buffer(&self, contents: &[u8]) -> wgpu::Buffer {
        let buffer = self.empty(contents.len() as u64);
        self.queue.write_buffer(&buffer, 0, contents);
        buffer
    }

    pub(super) fn empty(&self, size: u64) -> wgpu::Buffer {
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub(super) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub(super) async fn submit<T>(&mut self, encoder: wgpu::CommandEncoder, readback: Readback<T>) -> Outcome<T> {
        self.queue.submit([encoder.finish()]);
        let patience = self.patience + self.sampler.kernels().time_to_compile(&mut self.settled_kernels);
        #[cfg(target_family = "wasm")]
        return Ok((patience, readback.await?).1);
        #[cfg(not(target_family = "wasm"))]
        return Ok({ readback }.wait(patience)?);
    }

    pub(super) async fn download(&mut self, buffer: &wgpu::Buffer) -> Outcome<Vec<u32>> {
        let staging = memory::create(&self.device, Role::Staging, buffer.size())?;
        let mut encoder = self.encoder();
        let copy = Box::new(|words: &[u32]| Ok(words.to_vec()));
        let readback = Readback::start(
            &self.device,
            &mut encoder,
            Pool::default().add(buffer, buffer.size()),
            Pool::default().add(&staging, staging.size()),
            buffer.size(),
            copy,
        );
        self.submit(encoder, readback).await
    }

    pub(super) async fn run_batch(&mut self, batch: &Batch<'_>) -> Outcome<Vec<Sample>> {
        let mut encoder = self.encoder();
        let readback = self.sampler.encode(&mut encoder, batch)?.read_back(&mut encoder)?;
        self.submit(encoder, readback).await
    }

    pub(super) async fn sample(&mut self, table: &Table, layout: Layout, requests: &[Request]) -> Outcome<Vec<Sample>> {
        let logits = self.buffer(&table.bytes(layout));
        self.run_batch(&Batch::new(&logits, layout, requests)).await
    }

    /// Samples, and holds each result to the reference.
    pub(super) async fn judged(&mut self, table: &Table, layout: Layout, requests: &[Request]) -> Outcome<Vec<Sample>> {
        let samples = self.sample(table, layout, requests).await?;
        judge(table, requests, &samples)?;
        Ok(samples)
    }
}

pub fn judge(table: &Table, requests: &[Request], samples: &[Sample]) -> Outcome {
    expect!(samples.len() == requests.len(), "{} requests gave {} samples", requests.len(), samples.len());
    requests.iter().zip(samples).try_for_each(|(request, sample)| {
        let row = &table.rows[request.row as usize % table.rows.len()];
        reference::judge(row, request, sample)
            .map_err(|mismatch| Failure(format!("{} x {}, {} {mismatch}", row.len(), table.dtype, brief(request))))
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
