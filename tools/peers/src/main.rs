//! Times `logit-sampler` beside what a wgpu user does without it: read the logits back, and sample
//! them on the CPU. llama.cpp's GPU samplers can join in. With `--cpu`, it times our CPU back end beside theirs.

#[cfg(feature = "candle")]
mod candle;
mod chart;
mod cpu_race;
#[cfg(feature = "llama-cpp")]
mod llama_cpp;
mod llama_vulkan;
mod method;
mod partial_sort;
mod peer;
mod plausibility;
mod race;
mod readback;
mod report;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, value_parser};
use logit_sampler::bench::{Case, CpuRig, Rig, Workload, real_rows};
use logit_sampler::limits::{MAX_REQUESTS, MAX_VOCAB};
use logit_sampler::{Dtype, Gpu};

use peer::Peer;

const PEERS: &[Peer] = &[
    #[cfg(feature = "candle")]
    candle::PEER,
    #[cfg(feature = "llama-cpp")]
    llama_cpp::PEER,
    partial_sort::PEER,
];

/// Times logit-sampler beside reading the logits back and sampling on the CPU.
#[derive(Parser)]
struct Arguments {
    /// What to ask of each row [default: all]
    #[arg(long, value_delimiter = ',', value_parser = workload_parser())]
    workload: Vec<Workload>,
    /// Rows in a step
    #[arg(long, value_delimiter = ',', default_value = "1,64")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_REQUESTS)))]
    batch: Vec<u32>,
    /// Rows are cut or repeated to this length
    #[arg(long, value_delimiter = ',', default_value = "151936")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_VOCAB)))]
    vocab: Vec<u32>,
    /// Threads that share a CPU sampler's rows [default: all cores]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// llama.cpp's library, built with Vulkan: also times its GPU samplers, on the same adapter
    #[arg(long, value_name = "LIBLLAMA")]
    llama_vulkan: Option<PathBuf>,
    /// Time our CPU back end beside the peers, on rows that are on the host
    #[arg(long, conflicts_with = "llama_vulkan")]
    cpu: bool,
    /// Write a chart of that
    #[arg(long, value_name = "FILE", requires = "cpu")]
    svg: Option<PathBuf>,
    /// The least time to spend on each case
    #[arg(long, value_name = "MS", default_value_t = 2000)]
    time: u64,
}

fn workload_parser() -> impl TypedValueParser<Value = Workload> {
    let find = |name: String| method::WORKLOADS.into_iter().find(|workload| workload.name() == name);
    PossibleValuesParser::new(method::WORKLOADS.map(Workload::name))
        .map(move |name| find(name).expect("a possible value"))
}

impl Arguments {
    fn cases(&self) -> Vec<Case> {
        let workloads = if self.workload.is_empty() { &method::WORKLOADS[..] } else { &self.workload };
        let mut cases = Vec::new();
        for &vocab in &self.vocab {
            for &batch in &self.batch {
                cases.extend(workloads.iter().map(|&workload| Case { workload, batch, vocab, dtype: Dtype::F32 }));
            }
        }
        cases
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let cores = std::thread::available_parallelism()?;
    let threads = arguments.threads.unwrap_or(cores);
    // With this thread in the pool, a batch of one row does not wait for another thread to wake.
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).use_current_thread().build_global()?;
    if arguments.cpu { on_the_cpu(&arguments, threads) } else { on_the_gpu(&arguments, threads, cores) }
}

fn on_the_cpu(arguments: &Arguments, threads: NonZeroUsize) -> Result<()> {
    let (mut rig, out) = (CpuRig::new(real_rows()), &mut io::stdout().lock());
    let names = Vec::from_iter(PEERS.iter().map(|peer| peer.name));
    writeln!(out, "{}\n\n{}", report::cpu_conditions(threads), report::heading("floor", &names))?;
    let mut results = Vec::new();
    for case in arguments.cases() {
        let times = cpu_race::run(&mut rig, case, PEERS, Duration::from_millis(arguments.time))
            .with_context(|| report::name_of(case))?;
        writeln!(out, "{}", report::row(case, &times))?;
        results.push((case, times));
    }
    arguments.svg.as_ref().map_or(Ok(()), |path| chart::write(path, &names, &results))
}

fn on_the_gpu(arguments: &Arguments, threads: NonZeroUsize, cores: NonZeroUsize) -> Result<()> {
    let gpu = pollster::block_on(Gpu::open())?;
    let mut rig = Rig::new(&gpu, real_rows());
    let llama = arguments
        .llama_vulkan
        .as_ref()
        .map(|library| llama_vulkan::Backend::open(library, &gpu.adapter.get_info().name))
        .transpose()?;
    let out = &mut io::stdout().lock();
    writeln!(out, "{}\n", report::conditions(&gpu.adapter.get_info(), threads, cores))?;
    let names: Vec<_> =
        PEERS.iter().map(|peer| peer.name).chain(llama.as_ref().map(|_| "llama.cpp on Vulkan")).collect();
    writeln!(out, "{}", report::heading("readback alone", &names))?;
    for case in arguments.cases() {
        let times = race::run(&gpu, &mut rig, case, PEERS, llama.as_ref(), Duration::from_millis(arguments.time))
            .with_context(|| report::name_of(case))?;
        writeln!(out, "{}", report::row(case, &times))?;
    }
    Ok(())
}
