#!/bin/sh
# Stands in for cmake under `cargo clippy`, which needs llama.cpp's bindings but links nothing.
# The build script of llama-cpp-sys-2 has no switch for that, and insists on finding one library.
set -eu
mkdir -p "$OUT_DIR/lib"
: >"$OUT_DIR/lib/libllama.a"
