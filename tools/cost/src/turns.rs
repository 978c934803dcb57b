//! How often each block of a kernel's WGSL is entered for a row, from a run on the software driver.

use std::time::Duration;

use anyhow::{Context, Result};
use logit_sampler::bench::rewriting_sampler;
use logit_sampler::table::Table;
use logit_sampler::{Batch, Gpu, Layout, Request, Sampler, reference, wgpu};

/// The kernels that are counted. Each has a stretch of the token buffer for its counters.
const KERNELS: [&str; 4] = ["scan", "select", "gather", "finish"];
/// A marker's place must fit an instruction's offset.
const MOST_BLOCKS: usize = 1024;

/// A branch's or a loop's body.
pub struct Block<'a> {
    pub header: &'a str,
    pub is_loop: bool,
}

fn block_of(line: &str) -> Option<Block<'_>> {
    let header = line.trim().strip_suffix(" {")?;
    let starts = |keywords: &[&str]| keywords.iter().any(|keyword| header.split(' ').next() == Some(keyword));
    let is_loop = starts(&["for", "while", "loop"]);
    (is_loop || starts(&["if", "}"])).then_some(Block { header, is_loop })
}

pub fn blocks(source: &str) -> Vec<Block<'_>> {
    source.lines().filter_map(block_of).collect()
}

/// The source, with what `opening` gives for each block's index at the start of that block.
pub fn with_openings(source: &str, opening: impl Fn(usize) -> String) -> String {
    let mut indices = 0..MOST_BLOCKS;
    let mut opened = |line: &str| match block_of(line) {
        Some(_) => format!("{line} {}\n", opening(indices.next().expect("few enough blocks"))),
        None => format!("{line}\n"),
    };
    source.lines().map(&mut opened).collect()
}

fn first_counter(variant: &str) -> usize {
    MOST_BLOCKS * KERNELS.iter().position(|kernel| variant.starts_with(kernel)).expect("a kernel that is counted")
}

/// Each invocation counts for itself, and the token buffer gets the highest count.
fn with_counters(variant: &str, source: String) -> String {
    let first = first_counter(variant);
    let counted = with_openings(&source, |ix| format!("turns_{ix}++; atomicMax(&output[{}], turns_{ix});", first + ix));
    let counters = (0..blocks(&source).len()).map(|ix| format!("var<private> turns_{ix}: u32;\n"));
    let counted = counted.replace("output: array<u32>", "output: array<atomic<u32>>");
    counted.replace("output[params.output_at + job.slot] = outcome.token;", "") + &String::from_iter(counters)
}

pub struct Counter {
    gpu: Gpu,
    sampler: Sampler,
}

impl Counter {
    pub fn open() -> Result<Self> {
        let gpu = pollster::block_on(Gpu::open_named("llvmpipe"))?;
        Ok(Self { sampler: rewriting_sampler(&gpu, with_counters), gpu })
    }

    /// Each variant that the request runs on the table's one row, and the turns of that variant's blocks.
    pub fn turns(&mut self, table: &Table, request: &Request) -> Result<Vec<(String, Vec<u32>)>> {
        use wgpu::BufferUsages as Usages;
        let Gpu { device, queue, .. } = &self.gpu;
        // The token's slot follows the counters, so that they are bound with it.
        let slot = (KERNELS.len() * MOST_BLOCKS) as u32;
        let size = 4 * (u64::from(slot) + 1);
        let [counters, staging] =
            [Usages::STORAGE | Usages::COPY_SRC, Usages::MAP_READ | Usages::COPY_DST].map(|usage| {
                device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
            });
        let layout: Layout = table.layout();
        let (logits, requests) = (table.upload(&self.gpu, layout)?, [request.clone().slot(slot)]);

        let mut encoder = device.create_command_encoder(&Default::default());
        let step = self.sampler.encode(&mut encoder, &Batch::new(&logits, layout, &requests).tokens(&counters, 0))?;
        encoder.copy_buffer_to_buffer(&counters, 0, &staging, 0, size);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        let mut readback = step.read_back(&mut encoder)?;
        queue.submit([encoder.finish()]);
        reference::judge(&table.rows[0], request, &readback.wait(Duration::from_secs(600))?[0])?;

        let counts: Vec<u32> = bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).context("no counters")?);
        let with_turns = |variant: String| {
            let turns = counts[first_counter(&variant)..][..MOST_BLOCKS].to_vec();
            (variant, turns)
        };
        Ok(logit_sampler::bench::variants_of(&step).map(with_turns).collect())
    }
}
