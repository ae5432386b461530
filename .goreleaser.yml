# The assets that the Terraform and OpenTofu registries read. See contributing/publishing.md.
version: 2
project_name: terraform-provider-scwjobs

before:
  hooks:
    - scripts/release-tag.sh {{ .Tag }}

builds:
  - id: provider
    builder: rust
    # Cargo cannot put the version in a binary's name, as the registries want. The script does.
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    tool: scripts/release-build.sh
    command: build
    # GoReleaser insists on --package in a workspace.
    flags: [--package=terraform-provider-scwjobs, "--name={{ .Name }}"]
    # Each needs a runner in .github/workflows/release.yml.
    targets: &targets
      - x86_64-unknown-linux-musl
      - aarch64-unknown-linux-musl
      - x86_64-apple-darwin
      - aarch64-apple-darwin
      - x86_64-pc-windows-msvc
      - aarch64-pc-windows-msvc
  - id: emulator
    builder: rust
    binary: scwjobs-emulator
    tool: scripts/release-build.sh
    command: build
    flags: [--package=scwjobs-emulator]
    targets: *targets

archives:
  - id: provider
    ids: [provider]
    formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE]
  # Another name and another format, so that no registry takes one for a platform of the provider.
  - id: emulator
    ids: [emulator]
    formats: [tar.gz]
    name_template: "scwjobs-emulator_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE]

checksum:
  ids: [provider]
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  algorithm: sha256
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  - id: checksums
    artifacts: checksum
    cmd: scripts/release-sign.sh
    args: ["${artifact}", "${signature}"]
  - id: emulator
    artifacts: archive
    ids: [emulator]
    cmd: scripts/release-sign.sh
    args: ["${artifact}", "${signature}"]

release:
  extra_files: *manifest
  prerelease: auto

snapshot:
  # With the usual suffix it would be a prerelease, which init does not select.
  version_template: "{{ .Version }}"
