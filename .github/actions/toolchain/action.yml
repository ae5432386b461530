name: Toolchain
description: Installs the oldest supported Rust, protoc and Terraform, on any runner.

inputs:
  target:
    description: A Rust target to add.
    default: ""

runs:
  using: composite
  steps:
    - name: Install Rust
      shell: bash
      env:
        TARGET: ${{ inputs.target }}
      run: |
        rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
        rustup toolchain install "$rust" --profile minimal --component clippy,rustfmt ${TARGET:+--target "$TARGET"}
        rustup default "$rust"
    - name: Install protoc
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        VERSION: "35.1"
      run: |
        case $RUNNER_OS-$RUNNER_ARCH in
          Linux-X64) platform=linux-x86_64 ;;
          Linux-ARM64) platform=linux-aarch_64 ;;
          macOS-*) platform=osx-universal_binary ;;
          Windows-*) platform=win64 ;;
        esac
        cd "$RUNNER_TEMP"
        gh release download "v$VERSION" --repo protocolbuffers/protobuf --pattern "protoc-$VERSION-$platform.zip"
        unzip -q "protoc-$VERSION-$platform.zip" -d protoc
        echo "$RUNNER_TEMP/protoc/bin" >>"$GITHUB_PATH"
    - uses: hashicorp/setup-terraform@v4
      with:
        terraform_version: 1.15.5
        terraform_wrapper: false
