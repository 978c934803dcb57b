//! The command line: sample, demo, adapters, bench and check.

mod adapters;
mod bench;
mod check;
mod demo;
mod draws;
mod lines;
mod logits;
mod names;
mod numbers;
mod order;
mod plot;
mod requests;
mod sample;
mod session;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

/// Exact token sampling on any Vulkan, Metal or DX12 GPU.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0, or 1 if a row or a check failed, or 2 for any other error.")]
struct Arguments {
    /// A number from `adapters`, or part of a name [default: WGPU_ADAPTER_NAME, or the best]
    #[arg(long, global = true)]
    adapter: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Draw tokens from logits in a file or on the command line
    Sample(Box<sample::Arguments>),
    /// Walk through softmax, temperature, top-k and top-p on seven tokens
    Demo,
    /// List the GPUs, best first
    Adapters,
    /// Time the sampler against a kernel that only reads the logits
    Bench(bench::Arguments),
    /// Test this machine's GPU and driver against the CPU reference
    Check(check::Arguments),
}

/// Returns whether every row or check went well.
fn run(arguments: Arguments) -> anyhow::Result<bool> {
    let adapter = arguments.adapter.as_deref();
    let out = &mut io::stdout().lock();
    match arguments.command {
        Command::Sample(arguments) => sample::run(&arguments, adapter, out),
        Command::Demo => demo::run(adapter, out).map(|()| true),
        Command::Adapters => adapters::list(out).map(|()| true),
        Command::Bench(arguments) => bench::run(&arguments, adapter, out).map(|()| true),
        Command::Check(arguments) => check::run(&arguments, adapter, out),
    }
}

fn main() -> ExitCode {
    // On a server, Mesa looks for a Wayland display and prints errors if it has nowhere to look.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("XDG_RUNTIME_DIR", "/nonexistent") };
    }
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => run(arguments),
        Err(error) if error.kind() == ErrorKind::ValueValidation => Err(anyhow::anyhow!(
            "{}",
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
        )),
        Err(error) => error.exit(),
    };
    match outcome {
        Ok(all_well) => ExitCode::from(u8::from(!all_well)),
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", text::printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}
