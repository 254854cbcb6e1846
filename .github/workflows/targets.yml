# Runs on real machines what `.ci/run` can only emulate or compile. See docs/targets.md.
name: Targets
on:
  workflow_dispatch:
permissions:
  contents: read
env:
  GO_VERSION: 1.26.8
  GANNET_PREVIEW: darwin
  GANNET_FALLBACK: "off"
defaults:
  run:
    shell: bash

jobs:
  unix:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-latest, macos-15-intel]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: ${{ env.GO_VERSION }}
          cache: false
      - run: cargo test --locked --workspace --lib --bins
      # These run their random functions as Linux programs.
      - run: cargo test --locked --package gannet-arm64
        if: runner.os == 'Linux'
      - run: cargo test --locked --package gannet --test cli -- programs::optimized programs::unoptimized
      - run: cargo xtask fuzz --programs 3000
      - run: cargo xtask conformance run compile std

  # xtask does not run on Windows.
  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: ${{ env.GO_VERSION }}
          cache: false
      - run: cargo test --locked --package gannet-host
      - run: cargo build --locked --release --package gannet
      - run: |
          for program in tests/programs/*.go; do
            grep -qE '^//go:build|"syscall"' "$program" || test "$(target/release/gannet run "$program" 2>&1)" = ok
          done
      - run: |
          known=$(sed -n 's|^std [^ ]* \([^:]*\):.*|\1|p' tests/conformance/known-failures-go1.26.txt | paste -sd '|' -)
          target/release/gannet test -short -vet=off "-skip=^($known)\$" std
