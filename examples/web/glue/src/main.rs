//! Does what `wasm-bindgen --target web` does, without the servers and test runners that take most
//! of that program's build time. The lock file keeps it at the version of the `wasm-bindgen` crate.

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, directory] = arguments.as_slice() else { bail!("usage: glue MODULE.wasm DIRECTORY") };
    Bindgen::new().input_path(module).web(true)?.omit_default_module_path(false).generate(directory)
}
