#!/bin/sh
# Builds the WebAssembly module and its JavaScript glue into page/pkg.
set -eu
cd "$(dirname "$0")"
target=${CARGO_TARGET_DIR:-target}

cargo build --locked --release --target wasm32-unknown-unknown --target-dir "$target"
cargo run --locked --package glue --target-dir "$target" -- \
    "$target/wasm32-unknown-unknown/release/logit_sampler_web.wasm" page/pkg
