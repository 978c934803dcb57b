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

  burn:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup.sh
      - run: source .ci/stages.sh && stage_burn
