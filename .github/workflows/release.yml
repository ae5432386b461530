# Builds each target on a runner of its own kind, then packs, signs and publishes them all from one.
# Started by hand, it rehearses: it needs no tag and no key, and publishes nothing. See contributing/publishing.md.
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
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the source address names this repository
        run: scripts/release-source.sh "$GITHUB_REPOSITORY"
      - name: Check that the tag names Cargo's version
        if: github.event_name == 'push'
        run: scripts/release-tag.sh "$GITHUB_REF_NAME"

  build:
    needs: check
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
      PROVIDER: target/${{ matrix.target }}/release/terraform-provider-scwjobs${{ matrix.suffix }}
      EMULATOR: target/${{ matrix.target }}/release/scwjobs-emulator${{ matrix.suffix }}
      # Otherwise the dependencies' C code would need a macOS as new as the runner's.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
        with:
          target: ${{ matrix.target }}
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build
        run: |
          scripts/release-build.sh build --target="$TARGET" --package=terraform-provider-scwjobs
          scripts/release-build.sh build --target="$TARGET" --package=scwjobs-emulator
      - name: Have Terraform start the provider, and apply with it
        run: scripts/smoke.sh "$PROVIDER" "$EMULATOR"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: |
            ${{ env.PROVIDER }}
            ${{ env.EMULATOR }}
          if-no-files-found: error

  rehearse:
    if: github.event_name == 'workflow_dispatch'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: prebuilt
      - name: Tag this checkout, and no other
        run: git tag --force "v$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)"
      - uses: goreleaser/goreleaser-action@v7
        with:
          version: v2.11.2
          args: release --snapshot --clean --skip=sign
        env:
          PREBUILT: prebuilt
      - uses: actions/upload-artifact@v7
        with:
          name: unsigned-release
          path: |
            dist/*.zip
            dist/*.tar.gz
            dist/*_SHA256SUMS
          if-no-files-found: error

  action:
    needs: publish
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install the release that has just been published
        uses: ./
        with:
          version: ${{ github.ref_name }}
      - run: scwjobs --version

  image:
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: x86_64-unknown-linux-musl
          path: prebuilt
      - name: Pack the released binary, and push it
        run: |
          scripts/image.sh prebuilt/terraform-provider-scwjobs /etc/ssl/certs/ca-certificates.crt image.tar
          version=${GITHUB_REF_NAME#v}
          name=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/scwjobs:$version
          docker load --input image.tar
          docker run --rm "scwjobs:$version" --version
          docker tag "scwjobs:$version" "$name"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$name"
        env:
          TOKEN: ${{ github.token }}

  # The only job that sees the key. It compiles nothing, so no dependency's build script does, and its actions are
  # pinned by commit.
  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: prebuilt
      - uses: goreleaser/goreleaser-action@f06c13b6b1a9625abc9e6e439d9c05a8f2190e94 # v7.2.3
        with:
          # Its Rust builder is experimental, so run make release-check with a version before using it.
          version: v2.11.2
          args: release --clean
        env:
          PREBUILT: prebuilt
          GITHUB_TOKEN: ${{ github.token }}
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
