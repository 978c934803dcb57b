name: Package

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # It builds and checks the npm tarball, and publishes nothing.
  tarball:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    defaults:
      run:
        working-directory: js
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - run: rustup target add wasm32-unknown-unknown
      - run: npm ci --ignore-scripts
      - run: npm pack
      - run: node --test test/tarball.test.js
      - uses: actions/upload-artifact@v4
        with: { name: logit-sampler-npm, path: js/logit-sampler-*.tgz, if-no-files-found: error }

  # The same for the Python wheels.
  wheel:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel bindings/python --output-dir wheels
      - uses: actions/upload-artifact@v4
        with:
          name: logit-sampler-wheel-${{ matrix.system }}
          path: wheels/*.whl
          if-no-files-found: error
