name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  # scripts/tools.sh then installs the versions that it names, whatever the runner has.
  PIN_TOOLS: "true"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, command: .ci/run }
          - { runner: ubuntu-24.04, command: make test-versions }
          - { runner: ubuntu-24.04, command: make audit }
          - { runner: ubuntu-24.04, command: make check-model }
          - { runner: ubuntu-24.04, command: sudo apt-get install -y musl-tools && make test-image }
          - { runner: macos-15, command: make test }
    name: ${{ matrix.command }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      # scripts/tools.sh installs the other programs with it.
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-version: 2.9.0-0
          init-shell: none
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ strategy.job-index }}
      - run: ${{ matrix.command }}

  # The acceptance tests send Unix signals and run sh, so here one apply stands for them.
  windows:
    runs-on: windows-2025
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --workspace --lib
      - run: cargo build --locked --bins
      - run: scripts/smoke.sh target/debug/terraform-provider-scwjobs.exe target/debug/scwjobs-emulator.exe
      - name: Check that init finds an installed provider
        run: |
          scripts/install.sh target/debug/terraform-provider-scwjobs.exe "$APPDATA/terraform.d/plugins"
          terraform -chdir=examples/quickstart init
