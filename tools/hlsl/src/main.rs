//! Compiles HLSL files with wgpu's flags, and prints how long each took. It fails if any is rejected.

mod dxc;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

/// The compiler must refuse it, or its silence about the kernels would mean nothing.
const WRONG: &str = "[numthreads(1, 1, 1)] void main() { undeclared(); }";

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [library, files @ ..] = &arguments[..] else { bail!("usage: logit-sampler-hlsl libdxcompiler.so FILE...") };
    // SAFETY: the library is the compiler that it is said to be.
    let compile = unsafe { dxc::load(library) }?;
    let complaint = compile(WRONG).err().context("DXC accepts anything")?;
    ensure!(complaint.to_string().contains("undeclared"), "DXC does not work: {complaint}");

    let mut rejected = 0;
    for file in files {
        let source = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
        let (kernel, start) = (Path::new(file).file_stem().unwrap_or_default().display(), Instant::now());
        match compile(&source) {
            Ok(bytes) => println!("{:6.2} s  {kernel}, {bytes} bytes", start.elapsed().as_secs_f64()),
            Err(complaint) => {
                eprintln!("DXC rejects {kernel}:\n{complaint}");
                rejected += 1;
            }
        }
    }
    ensure!(rejected == 0 && !files.is_empty(), "DXC rejected {rejected} of {}", files.len());
    Ok(())
}
