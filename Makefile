# Programs that scripts/tools.sh had to install come first.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
export CHECKPOINT_DISABLE := 1
# Naming a shell makes even an old make look commands up on the PATH above.
SHELL := /usr/bin/env bash

TARGET := $(or $(CARGO_TARGET_DIR),target)
# Terraform and OpenTofu both look here unless their configuration says otherwise.
ifeq ($(OS),Windows_NT)
PLUGIN_DIR ?= $(subst \,/,$(APPDATA))/terraform.d/plugins
else
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
endif
# Where the command line goes.
BIN_DIR ?= $(HOME)/.local/bin
MUSL := x86_64-unknown-linux-musl
# Mozilla's, as conda-forge packs them. This machine's own may include a company's.
CERTIFICATES ?= .tools/envs/ca-certificates/ssl/cacert.pem
# Acceptance tests wait for runs, so more of them than cores go at once.
export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

.PHONY: help demo demo-night image test test-image test-versions check-model soak mutants lint audit bench install docs

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.* ## /make \1: /p' Makefile

demo: ## Apply and destroy examples/quickstart against the emulator. READING=name sets a reading
	@scripts/tools.sh protoc terraform
	cargo build --locked --bins
	@scripts/demo.sh "$(TARGET)/debug" $(addprefix --reading=,$(READING))

demo-night: ## Watch two nights of a pipeline and a monitor against the emulator
	@scripts/tools.sh protoc terraform
	cargo build --locked --bins
	@scripts/demo-night.sh "$(TARGET)/debug"

image: ## On x86-64 Linux, build the image of scwjobs as target/image.tar, with no daemon. CERTIFICATES=file names its roots
	@scripts/tools.sh protoc
	@command -v musl-gcc >/dev/null || { echo "Install musl-gcc, such as Debian's musl-tools, and try again." >&2; exit 1; }
	@[ -f "$(CERTIFICATES)" ] || scripts/tools.sh --into .tools/envs/ca-certificates ca-certificates
	rustup target add $(MUSL)
	CC_x86_64_unknown_linux_musl=musl-gcc scripts/release-build.sh build --target=$(MUSL) --package=terraform-provider-scwjobs
	@scripts/image.sh target/$(MUSL)/release/terraform-provider-scwjobs "$(CERTIFICATES)" target/image.tar

test-image: image ## Push that image to a registry on loopback and, if Podman or Docker answers, run it there
	@scripts/tools.sh terraform crane
	cargo test --locked --workspace --test acceptance -- --ignored with_image_
	@if podman info >/dev/null 2>&1 || docker info >/dev/null 2>&1; then \
		cargo test --locked --workspace --test acceptance -- --ignored with_engine_; \
	else echo "Ignored: the tests with_engine_*, since neither Podman nor Docker answers."; fi

test: ## Run every test
	@scripts/tools.sh protoc terraform tofu terragrunt crane curl git jq unzip zip $(if $(filter Linux,$(shell uname)),docker-registry)
	cargo test --locked --workspace --no-fail-fast
	$(if $(wildcard ../shared),cargo test --locked --workspace --no-fail-fast --tests -- --ignored with_shared_)

test-versions: ## Run the core tests on the oldest CLIs that docs/guides/versions.md names, and on the newest
	@scripts/tools.sh protoc
	@scripts/test-versions.sh

check-model: ## Try every history of the run engine with three processes and two faults
	cargo test --locked --package scwjobs-engine --test engine checker:: -- --ignored --nocapture

soak: ## Draw a million histories of the run engine, 20,000 steps of a fleet, of races, batches, deploys and pipelines, two years of a monitor, the doctor's whole sweep, and each reading alone
	@scripts/tools.sh protoc terraform
	cargo test --locked --package scwjobs-engine --test engine soak::soak -- --ignored --nocapture
	cargo test --locked --workspace --lib ::soak -- --ignored --nocapture
	cargo test --locked --workspace --tests soak_each_reading -- --ignored --nocapture

mutants: ## Count the deliberate mistakes in the run engine and in `status` that the tests catch
	@scripts/tools.sh protoc
	@scripts/mutants.sh engine "$(TARGET)/mutants/engine"
	@scripts/mutants.sh status "$(TARGET)/mutants/status"

lint: ## Check formatting, and run the linters
	@scripts/tools.sh protoc terraform terragrunt shellcheck actionlint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run scripts/*.sh
	terraform fmt -check -diff -recursive examples modules mocks
	terragrunt hcl fmt --check --diff --working-dir examples/terragrunt
	actionlint .github/workflows/*.yml

audit: ## Check the dependencies for advisories, licences and sources
	@scripts/tools.sh cargo-deny
	cargo deny --locked check

bench: ## Measure speed and memory. OFFICIAL=path also measures the official provider's binary, and PART=name only one part
	@scripts/tools.sh protoc terraform crane
	cargo build --locked --release --bin terraform-provider-scwjobs --example bench
	@"$(TARGET)/release/examples/bench" $(if $(OFFICIAL),"$(OFFICIAL)")
	@[ ! -f target/image.tar ] || echo "The last \`make image\`, compressed: $$(gzip -c target/image.tar | wc -c) bytes"

install: ## Build the provider, put it where your own configurations find it, and put the commands scwjobs and scwjobs-emulator in BIN_DIR
	@scripts/tools.sh protoc
	cargo build --locked --release --bins
	@scripts/install.sh "$(TARGET)/release/terraform-provider-scwjobs" "$(PLUGIN_DIR)" "$(BIN_DIR)"

.PHONY: release-check cross-check set-source

release-check: ## Build and sign a release for this machine, then install and apply it
	@scripts/tools.sh protoc terraform tofu goreleaser gpg jq python3 crane curl unzip
	@scripts/release-check.sh "$(TARGET)/release-check"

cross-check: ## Apply with the aarch64 Linux binary under QEMU, and lint the code for Windows and macOS
	@scripts/tools.sh protoc terraform python3
	cargo build --locked --bins
	@scripts/cross-check.sh "$(TARGET)/debug/scwjobs-emulator"

set-source: ## With NAMESPACE=name, set the source address and repository to publish under
	@scripts/set-source.sh "$$NAMESPACE"
	cargo fmt --all

docs: ## Rewrite the reference pages, and those of the commands and the assumptions
	@scripts/tools.sh protoc
	UPDATE_DOCS=1 cargo test --locked --workspace --lib docs::
