name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # The runner's C library is the oldest that the archive works with.
        include:
          - { host: linux-amd64, runner: ubuntu-22.04, rust: stable }
          - { host: linux-arm64, runner: ubuntu-22.04-arm, rust: stable }
          - { host: darwin-arm64, runner: macos-latest, rust: stable }
          - { host: darwin-amd64, runner: macos-15-intel, rust: stable }
          - { host: windows-amd64, runner: windows-latest, rust: stable-gnu }
    # An archive that fails its check on another host is left out, and the rest are published.
    continue-on-error: ${{ matrix.host != 'linux-amd64' }}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: { go-version: "1.26", cache: false }
      - run: rustup toolchain install ${{ matrix.rust }} --profile minimal && rustup default ${{ matrix.rust }}
      - run: cargo build --locked --release --package gannet
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: target/release/gannet version | grep -F "gannet version ${GITHUB_REF_NAME#v} "
      - run: .ci/package ${{ matrix.host }} target/release/gannet${{ runner.os == 'Windows' && '.exe' || '' }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.host }}
          path: target/dist/

  publish:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
