# Runs on real machines what `.ci/run` can only emulate or compile. See docs/targets.md.
name: Targets
on:
  workflow_dispatch:
permissions:
  contents: read
env:
  GO_VERSION: 1.26.8
defaults:
  run:
    shell: bash

jobs:
  arm64:
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: ${{ env.GO_VERSION }}
          cache: false
      - run: cargo test --locked --package gannet-arm64
      - run: cargo xtask fuzz --programs 3000
      - run: cargo xtask conformance run compile std

  # Gannet itself runs on Linux, so the tests for the other systems are built there.
  build:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        target: [darwin-arm64, darwin-amd64, windows-amd64]
    env:
      TARGET: ${{ matrix.target }}
      GANNET_PREVIEW: darwin
      GANNET_FALLBACK: "off"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: ${{ env.GO_VERSION }}
          cache: false
      - run: cargo build --locked --release --package gannet
      - run: |
          export GOOS=${TARGET%-*} GOARCH=${TARGET#*-}
          for package in $(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' std); do
            target/release/gannet test -c -trimpath -ldflags=-w -o "built/$package/test.exe" "$package"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: built

  run:
    needs: build
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: darwin-arm64, runner: macos-latest }
          - { target: darwin-amd64, runner: macos-15-intel }
          - { target: windows-amd64, runner: windows-latest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: ${{ env.GO_VERSION }}
          cache: false
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: built
      - run: |
          GOROOT=$(go env GOROOT)
          export GOROOT
          root=$PWD status=0
          while read -r file; do
            package=$(dirname "${file#built/}")
            known=$(sed -n "s|^std $package \([^:]*\):.*|\1|p" tests/conformance/known-failures-go1.26.txt | paste -sd '|' -)
            chmod +x "$file"
            (cd "$GOROOT/src/$package" && "$root/$file" -test.short "-test.skip=^($known)\$" </dev/null) ||
              { echo "FAIL $package"; status=1; }
          done < <(find built -name test.exe)
          exit $status
