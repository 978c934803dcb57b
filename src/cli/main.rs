//! The command line: sample, explain, search, demo, adapters, bench and check.

mod adapters;
mod bench;
mod check;
mod demo;
mod draws;
mod explain;
mod explanation;
mod flags;
mod input;
mod lines;
mod logits;
mod names;
mod plots;
mod requests;
mod sample;
mod search;
mod session;
mod text;
mod tokenizer;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Id, Parser, Subcommand};
use same_file::Handle;

/// Exact token sampling on any Vulkan, Metal or DX12 GPU, or on the CPU.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0, or 1 if a row or a check failed, or 2 for any other error.")]
struct Arguments {
    /// A number from `adapters`, part of a name, or `cpu` [default: WGPU_ADAPTER_NAME, or the best]
    #[arg(long, global = true)]
    adapter: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Draw tokens from logits in a file or on the command line
    Sample(Box<sample::Arguments>),
    /// Show what each stage did to a row, and which removed each leading token
    Explain(Box<explain::Arguments>),
    /// Run whole beam searches, with the rows standing in for a model
    Search(Box<search::Arguments>),
    /// Walk through softmax, temperature, top-k and top-p on seven tokens
    Demo,
    /// List the GPUs, best first, and then the CPU
    Adapters,
    /// Time the sampler against a kernel that only reads the logits
    Bench(Box<bench::Arguments>),
    /// Test this machine's GPU and driver against the CPU reference
    Check(check::Arguments),
}

/// Standard output, which goes nowhere once its reader has left. The command runs on, so that its
/// exit status and its files are those that it would have had.
struct Stdout(Option<io::StdoutLock<'static>>);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.as_mut().map(|open| open.write_all(bytes).and_then(|()| open.flush())) {
            Some(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => self.0 = None,
            Some(outcome) => outcome?,
            None => {}
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns whether every row or check went well.
fn run(arguments: Arguments) -> anyhow::Result<bool> {
    let adapter = arguments.adapter.as_deref();
    let out = &mut io::LineWriter::new(Stdout(Some(io::stdout().lock())));
    match arguments.command {
        Command::Sample(arguments) => sample::run(&arguments, adapter, out),
        Command::Explain(arguments) => explain::run(&arguments, adapter, out),
        Command::Search(arguments) => search::run(&arguments, adapter, out),
        Command::Demo => demo::run(adapter, out).map(|()| true),
        Command::Adapters => adapters::list(out).map(|()| true),
        Command::Bench(arguments) => bench::run(&arguments, adapter, out).map(|()| true),
        Command::Check(arguments) => check::run(&arguments, adapter, out),
    }
}

/// No file that is written may be one that another argument names, under whatever name.
fn must_spare_inputs(matches: &ArgMatches) -> anyhow::Result<()> {
    let Some((_, own)) = matches.subcommand() else { return Ok(()) };
    let values = own
        .ids()
        .flat_map(|id| own.try_get_raw(id.as_str()).ok().flatten().into_iter().flatten().map(move |value| (id, value)));
    let values = Vec::from_iter(values);
    for &(output, path) in values.iter().filter(|(id, _)| ["svg", "jsonl"].contains(&id.as_str())) {
        // Opening a pipe would block.
        let handle = |path: &OsStr| Path::new(path).is_file().then(|| Handle::from_path(path).ok()).flatten();
        let is_same = |other: &OsStr| {
            let theirs = if other == "-" { Handle::stdin().ok() } else { handle(other) };
            theirs.is_some() && theirs == handle(path)
        };
        let is_output_too = |id: &Id, other: &OsStr| ["svg", "jsonl"].contains(&id.as_str()) && other == path;
        let clash = values.iter().any(|&(id, other)| id != output && (is_same(other) || is_output_too(id, other)));
        anyhow::ensure!(!clash, "--{output} would overwrite {}, which another argument names too", path.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    // On a server, Mesa looks for a Wayland display and prints errors if it has nowhere to look.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("XDG_RUNTIME_DIR", "/nonexistent") };
    }
    let outcome = match Arguments::command().try_get_matches() {
        Ok(matches) => must_spare_inputs(&matches).and_then(|()| run(Arguments::from_arg_matches(&matches)?)),
        Err(error) if error.kind() == ErrorKind::ValueValidation => Err(anyhow::anyhow!(
            "{}",
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
        )),
        Err(error) => error.exit(),
    };
    match outcome {
        Ok(all_well) => ExitCode::from(u8::from(!all_well)),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", text::printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}
