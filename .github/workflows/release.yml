# Builds each target on a runner of its own kind, then packs, signs and publishes them all from one.
# See docs/guides/publishing.md for the secrets.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  tag:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag names Cargo's version
        run: scripts/release-tag.sh "$GITHUB_REF_NAME"

  build:
    needs: tag
    strategy:
      matrix:
        # The targets of .goreleaser.yml.
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/terraform-provider-scwjobs${{ matrix.suffix }}
    steps:
      - name: Keep the scripts' line endings
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$TARGET"
          rustup default "$rust"
      - uses: arduino/setup-protoc@v3
        with:
          repo-token: ${{ github.token }}
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build
        run: scripts/release-build.sh build --target="$TARGET" --package=terraform-provider-scwjobs
      - name: Check that the binary starts, and has the tag's version
        run: test "$("$BINARY" --version)" = "terraform-provider-scwjobs ${GITHUB_REF_NAME#v}"
      - name: Check that the binary needs no library, as HCP Terraform requires
        if: runner.os == 'Linux'
        run: |
          needs=$(readelf --program-headers --dynamic "$BINARY")
          if grep -E 'INTERP|NEEDED' <<<"$needs"; then exit 1; fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  # The only job that sees the key. It compiles nothing, so no dependency's build script does.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: prebuilt
      - uses: goreleaser/goreleaser-action@v6
        with:
          # Its Rust builder is experimental, so run make release-check with a version before using it.
          version: v2.11.2
          args: release --clean
        env:
          PREBUILT: prebuilt
          GITHUB_TOKEN: ${{ github.token }}
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
