#!/usr/bin/env bash
# Measures the tests of the run engine or of the judgement of `status` with cargo-mutants, in a copy of the tree.
# The quick tests catch most mutants, so only the rest meet all. A second call tries only those that have survived.
# Usage: mutants.sh engine|status FOLDER_FOR_RESULTS
set -euo pipefail

cd "$(dirname "$0")/.."
command -v cargo-mutants >/dev/null || { echo "Run \`cargo install --locked cargo-mutants\` first." >&2 && exit 1; }

case $1 in
  engine)
    subject=(--package scwjobs-engine --cargo-arg=--test=engine)
    quick=(--cargo-arg=--config=profile.dev.package.scwjobs-engine.opt-level=0 -- rules::)
    all=()
    ;;
  status)
    subject=(--package terraform-provider-scwjobs --cargo-arg=--lib --file 'provider/src/status/{judge,matching,past}.rs')
    quick=(--cargo-arg=--config=profile.dev.package.terraform-provider-scwjobs.opt-level=0 -- status::tests::cases::)
    all=(-- status::)
    ;;
  *) echo "Name engine or status." >&2 && exit 2 ;;
esac

results=$2
mkdir -p "$results"
mutate() {
  # It exits with 2 if a mutant has survived, and with 3 if one has made a test hang.
  cargo mutants --iterate --output "$results" "${subject[@]}" "$@" || [[ $? = [23] ]]
}
mutate "${quick[@]}"
mutate ${all[@]+"${all[@]}"}
