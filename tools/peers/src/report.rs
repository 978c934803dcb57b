//! The conditions of the run, and a Markdown table that is printed a row at a time.

use std::num::NonZeroUsize;

use logit_sampler::bench::{Case, Spread};
use logit_sampler::{cpu, wgpu};

use crate::race::Times;

/// Each column's heading and width. The last is the baseline's, and the peers' columns follow.
const COLUMNS: [(&str, usize); 5] = [("workload", 11), ("vocab", 7), ("batch", 5), ("ours", 22), ("", 22)];
const PEER_WIDTH: usize = 33;

pub fn conditions(adapter: &wgpu::AdapterInfo, threads: NonZeroUsize, cores: NonZeroUsize) -> String {
    let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = adapter;
    let our_threads = if name.contains("llvmpipe") {
        let threads = std::env::var("LP_NUM_THREADS").ok().and_then(|count| count.parse().ok()).unwrap_or(cores.get());
        // Zero makes the driver work on the thread that calls it.
        format!("{} in the software adapter", threads.max(1))
    } else if adapter.device_type == wgpu::DeviceType::Cpu {
        "as many as the software adapter starts".to_owned()
    } else {
        "1 and the GPU".to_owned()
    };
    format!(
        "Adapter: {name} on {backend}, {driver} {driver_info}.\n\
         Cores: {cores}. Our threads: {our_threads}. Each peer's: {threads}, with one to a row.\n\
         Microseconds from encode to tokens on the host, f32: median (p10-p90). A CPU peer's time includes the readback.\n\
         The ratio is its median over ours: below 1, the peer is faster."
    )
}

pub fn cpu_conditions(threads: NonZeroUsize) -> String {
    format!(
        "Our vectors: {}. Threads on each side: {threads}, with one to a row.\n\
         Microseconds for a step on f32 rows that are on the host, as the mean over the real rows: median (p10-p90).\n\
         The floor takes their maximum. The ratio is a peer's median over ours: below 1, the peer is faster.",
        cpu::Sampler::new().instruction_set()
    )
}

pub fn name_of(case: Case) -> String {
    format!("{} at {} x {}", case.workload.name(), case.batch, case.vocab)
}

pub fn heading(baseline: &str, peers: &[&str]) -> String {
    let names = COLUMNS[..4].iter().map(|&(name, _)| name).chain([baseline]).chain(peers.iter().copied());
    let rules = widths().take(COLUMNS.len() + peers.len()).enumerate().map(|(column, width)| match column {
        0 => "-".repeat(width),
        _ => "-".repeat(width - 1) + ":",
    });
    format!("{}\n{}", line(names.map(str::to_owned)), line(rules))
}

pub fn row(case: Case, times: &Times) -> String {
    let spread = |Spread { low, median, high }| format!("{median:.0} ({low:.0}-{high:.0})");
    let peer = |time: &Option<Spread>| match *time {
        Some(time) => format!("{} {:.2}x", spread(time), time.median / times.ours.median),
        None => "not offered".to_owned(),
    };
    let cells = [
        case.workload.name().to_owned(),
        case.vocab.to_string(),
        case.batch.to_string(),
        spread(times.ours),
        spread(times.baseline),
    ];
    line(cells.into_iter().chain(times.peers.iter().map(peer)))
}

fn widths() -> impl Iterator<Item = usize> {
    COLUMNS.into_iter().map(|(_, width)| width).chain(std::iter::repeat(PEER_WIDTH))
}

fn line(cells: impl Iterator<Item = String>) -> String {
    let padded = cells.zip(widths()).enumerate().map(|(column, (cell, width))| match column {
        0 => format!("{cell:<width$}"),
        _ => format!("{cell:>width$}"),
    });
    format!("| {} |", Vec::from_iter(padded).join(" | "))
}
