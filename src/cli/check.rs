//! `check`: the conformance suite on one adapter or on all, and a report to paste into an issue.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use logit_sampler::check::{self, Suite};
use logit_sampler::{Gpu, cpu, wgpu};
use pollster::block_on;
use serde::Serialize;

use crate::adapters::{self, BackEnd, Description};
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// Check every adapter
    #[arg(long, conflicts_with = "adapter")]
    all: bool,
    /// Run only the cases whose name contains one of these
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    case: Vec<String>,
    /// Print one JSON object for each adapter
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome {
    name: &'static str,
    passed: bool,
    seconds: f64,
    error: Option<String>,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    system: String,
    #[serde(flatten)]
    adapter: Description,
    limits: std::collections::BTreeMap<&'static str, u64>,
    passed: bool,
    cases: Vec<Outcome>,
}

pub fn run(arguments: &Arguments, adapter: Option<&str>, out: &mut dyn Write) -> Result<bool> {
    for wanted in &arguments.case {
        ensure!(
            cpu::check::cases().any(|name| name.contains(wanted)),
            "no case has {wanted:?} in its name; they are {}",
            cpu::check::cases().collect::<Vec<_>>().join(", ")
        );
    }
    let is_wanted = |name: &&str| arguments.case.is_empty() || arguments.case.iter().any(|part| name.contains(part));
    let cases: Vec<&str> = cpu::check::cases().filter(is_wanted).collect();
    let mut all_passed = true;
    let mut show = |report: Report| {
        all_passed &= report.passed;
        if arguments.json { text::json_line(out, &report) } else { report.print(out) }
    };
    if arguments.all {
        for adapter in adapters::gpus() {
            show(match block_on(Gpu::on(adapter.clone())) {
                Ok(gpu) => check_on(&BackEnd::Gpu(gpu), &cases)?,
                Err(error) => {
                    let refused =
                        Outcome { name: "device", passed: false, seconds: 0.0, error: Some(error.to_string()) };
                    Report::new(Some(&adapter), vec![refused])
                }
            })?;
        }
    }
    show(check_on(&if arguments.all { BackEnd::Cpu } else { adapters::open(adapter)? }, &cases)?)?;
    Ok(all_passed)
}

fn check_on(back_end: &BackEnd, cases: &[&'static str]) -> Result<Report> {
    Ok(match back_end {
        BackEnd::Gpu(gpu) => {
            let mut suite = Suite::new(&gpu.device, &gpu.queue);
            let cases = Vec::from_iter(check::cases().filter(|case| cases.contains(case)));
            ensure!(!cases.is_empty(), "those cases are only for --adapter cpu");
            Report::new(Some(&gpu.adapter), run_cases(&cases, |case| block_on(suite.run(case)))?)
        }
        BackEnd::Cpu => {
            let mut suite = cpu::check::Suite::new(cpu::Sampler::new().parallel(true));
            Report::new(None, run_cases(cases, |case| suite.run(case))?)
        }
    })
}

fn run_cases<E: ToString>(
    cases: &[&'static str],
    mut run_case: impl FnMut(&str) -> Result<(), E>,
) -> Result<Vec<Outcome>> {
    let progress = text::progress(cases.len())?;
    let run = |&name: &&'static str| {
        progress.set_message(name);
        let start = Instant::now();
        // wgpu panics on a validation error and on a lost device. That is a finding too.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run_case(name)));
        let error = outcome.map_or(Some("it panicked, as standard error shows".to_owned()), |outcome| {
            outcome.err().map(|error| error.to_string())
        });
        Outcome { name, passed: error.is_none(), seconds: start.elapsed().as_millis() as f64 / 1e3, error }
    };
    Ok(progress.wrap_iter(cases.iter()).map(run).collect())
}

impl Report {
    /// The CPU has no adapter.
    fn new(adapter: Option<&wgpu::Adapter>, cases: Vec<Outcome>) -> Self {
        let limits = adapter.map(wgpu::Adapter::limits).map(|limits| {
            [
                ("max_buffer_size", limits.max_buffer_size),
                ("max_storage_buffer_binding_size", limits.max_storage_buffer_binding_size),
                ("max_storage_buffers_per_shader_stage", limits.max_storage_buffers_per_shader_stage.into()),
                ("max_compute_workgroup_storage_size", limits.max_compute_workgroup_storage_size.into()),
                ("max_compute_invocations_per_workgroup", limits.max_compute_invocations_per_workgroup.into()),
            ]
        });
        Self {
            version: env!("CARGO_PKG_VERSION"),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            adapter: adapter.map_or_else(Description::of_cpu, Description::of),
            limits: limits.into_iter().flatten().collect(),
            passed: cases.iter().all(|case| case.passed),
            cases,
        }
    }

    fn print(&self, out: &mut dyn Write) -> Result<()> {
        let cells = |case: &Outcome| {
            vec![
                case.name.to_owned(),
                if case.passed { "pass" } else { "FAIL" }.to_owned(),
                format!("{:.1}", case.seconds),
            ]
        };
        text::table(out, 2, &["case", "result", "seconds"], &self.cases.iter().map(cells).collect::<Vec<_>>())?;

        writeln!(out, "\nFor a bug report:\n```\nlogit-sampler {} on {}\n{}", self.version, self.system, self.adapter)?;
        for (name, value) in &self.limits {
            writeln!(out, "{name}: {value}")?;
        }
        let failed: Vec<&Outcome> = self.cases.iter().filter(|case| !case.passed).collect();
        for case in &failed {
            writeln!(out, "FAIL {}: {}", case.name, case.error.as_deref().unwrap_or_default())?;
            writeln!(out, "  repeat with {} --case {}", self.adapter.command("check"), case.name)?;
        }
        Ok(writeln!(out, "{} passed, {} failed\n```", self.cases.len() - failed.len(), failed.len())?)
    }
}
