//! Compiles HLSL files with wgpu's flags, and prints how long each took. It fails if any is rejected.

mod dxc;
mod fxc;
mod kernel32;
mod windows_library;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

/// Gives the size of the bytecode, or the compiler's complaint.
type Compiler = Box<dyn Fn(&str) -> Result<usize>>;

/// Both must refuse it, or their silence about the kernels would mean nothing.
const WRONG: &str = "[numthreads(1, 1, 1)] void main() { undeclared(); }";

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let (name, compile, files) = match &arguments[..] {
        // SAFETY: the library is the compiler that it is said to be.
        [name, library, files @ ..] if name == "dxc" => (name, unsafe { dxc::load(library) }?, files),
        // SAFETY: the same, and there is no other thread.
        [name, library, files @ ..] if name == "fxc" => (name, unsafe { fxc::load(library) }?, files),
        _ => bail!("usage: logit-sampler-hlsl (dxc libdxcompiler.so | fxc d3dcompiler_47.dll) FILE..."),
    };
    let complaint = compile(WRONG).err().with_context(|| format!("{name} accepts anything"))?;
    ensure!(complaint.to_string().contains("undeclared"), "{name} does not work: {complaint}");

    let mut rejected = 0;
    for file in files {
        let source = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
        let (kernel, start) = (Path::new(file).file_stem().unwrap_or_default().display(), Instant::now());
        match compile(&source) {
            Ok(bytes) => println!("{:6.2} s  {name}  {kernel}, {bytes} bytes", start.elapsed().as_secs_f64()),
            Err(complaint) => {
                eprintln!("{name} rejects {kernel}:\n{complaint}");
                rejected += 1;
            }
        }
    }
    ensure!(rejected == 0 && !files.is_empty(), "{name} rejected {rejected} of {}", files.len());
    Ok(())
}

/// An entry of a COM object's table of methods.
unsafe fn method<F: Copy>(object: *mut std::ffi::c_void, index: usize) -> F {
    // SAFETY: the caller's object starts with that table, and the entry has that type.
    unsafe { *(*object.cast::<*const F>()).add(index) }
}
