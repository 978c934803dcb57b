//! The page's Rust half. It takes and returns plain values, and leaves the document to `page/`.

mod check;
mod errors;
mod example;

use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    // A bare trap would reach the page as "unreachable".
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&panic.to_string())));
}

/// The version of the library that is built in.
#[wasm_bindgen(js_name = libraryVersion)]
pub fn library_version() -> Option<String> {
    let manifest = include_str!("../../../Cargo.toml");
    manifest.lines().find_map(|line| line.strip_prefix("version = ")).map(|quoted| quoted.replace('"', ""))
}
