#!/usr/bin/env bash
# Runs the acceptance tests of each row of docs/guides/versions.md on the oldest CLI that conda-forge has for it.
# The CLIs are installed under .tools/versions.
set -euo pipefail
cd "$(dirname "$0")/.."

# Patterns for the names of tests.
core='(definition|secrets|runs_once|batch|pausing|wiring|runner|data_sources|provider)::\w+'
beyond_the_core='write_only_values|a_wiring_serves_a_job'
refusal='versions::a_write_only_argument_is_refused'
import='adoption::generated_configuration\w+'
mocks='own_modules::the_mocks\w+'
functions='(workload_function|workload_module)::\w+'
moved='moving::\w+'
write_only="(secrets|wiring)::($beyond_the_core)\w+"
identity='adoption::everything_comes_back_by_identity\w+'
action='action::\w+|adoption::query\w+'

cargo test --locked --workspace --no-run
acceptance=(cargo test --locked --workspace --test acceptance --quiet --)
names=$("${acceptance[@]}" --list | sed -n 's/: test$//p')
failed=()

# Usage: test_on CLI VERSION PATTERN...
test_on() {
  local cli=$1 version=$2 pattern found tests=()
  local folder=$PWD/.tools/versions/$cli-$version
  [ -x "$folder/bin/$cli" ] || scripts/tools.sh --into "$folder" "${cli/tofu/opentofu}=$version"
  for pattern in "${@:3}"; do
    # A test with no CLI in its name runs Terraform.
    local suffix="::$cli"
    [[ $pattern != "$identity" && $pattern != "$action" ]] || suffix=
    found=$(grep -Ex "($pattern)$suffix" <<<"$names") || { echo "No test matches $pattern." >&2 && exit 1; }
    [ "$pattern" != "$core" ] || found=$(grep -Ev "$beyond_the_core" <<<"$found")
    # shellcheck disable=SC2206
    tests+=($found)
  done
  echo "== $cli $version: ${#tests[@]} tests"
  SCWJOBS_TEST_CLI_DIR=$folder/bin "${acceptance[@]}" --include-ignored --exact "${tests[@]}" || failed+=("$cli $version")
}

test_on terraform 1.3.9 "$core" "$refusal"
test_on terraform 1.5.7 "$core" "$import"
test_on terraform 1.7.5 "$mocks"
test_on terraform 1.8.5 "$core" "$functions" "$moved" "$refusal"
test_on terraform 1.11.2 "$write_only"
test_on terraform 1.13.5 "$identity"
test_on terraform 1.14.3 "$action"
test_on tofu 1.9.1 "$core" "$import" "$mocks" "$functions" "$refusal"
test_on tofu 1.11.5 "$moved" "$write_only"

[ ${#failed[@]} = 0 ] || { printf 'Tests failed on %s.\n' "${failed[@]}" >&2 && exit 1; }
