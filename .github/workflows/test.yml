name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.system }}, ${{ matrix.backend }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: ubuntu-latest, backend: vulkan }
          - { system: macos-latest, backend: metal }
          # With no GPU, DX12 offers WARP.
          - { system: windows-latest, backend: dx12 }
    env:
      WGPU_BACKEND: ${{ matrix.backend }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup.sh
      - run: cargo run --locked -- adapters
      - run: cargo test --locked --no-fail-fast
      - run: cargo test --locked --no-fail-fast --features wgpu-30

  # The stages fetch Debian's packages.
  stages:
    runs-on: ubuntu-latest
    container: rust:bookworm
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stages: [lint lint_others compatible, shaders hlsl cost newest_mesa races, tests thorough older_wgpu, js transformers web, python c, burn]
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD" && rustup component add clippy rustfmt
      - run: .ci/run ${{ matrix.stages }}
