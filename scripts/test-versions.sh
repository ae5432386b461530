#!/usr/bin/env bash
# Runs the acceptance tests of each row of docs/guides/versions.md on the versions that the row names, and all on the newest.
# The CLIs are installed from conda-forge, under .tools/versions.
set -euo pipefail
cd "$(dirname "$0")/.."

# Patterns for the names of tests, without the CLI's name that most end with.
core='(definition|secrets|runs_once|batch|pausing|wiring|runner|data_sources|provider)::\w+'
refusal='versions::a_write_only_argument_is_refused'
import='adoption::generated_configuration\w+'
mocks='own_modules::the_mocks_serve_a_job\w+'
functions='(workload_function::|workload_module::|provider::a_terminal_escape)\w+'
moved='moving::\w+'
write_only='(secrets::write_only_values|secrets::values_are_stored|wiring::a_wiring_serves_a_job)\w+'
identity='adoption::everything_comes_back_by_identity\w+'
action='(action::|adoption::query)\w+'
# These use terraform_data, which came with Terraform 1.4.
unknown_values='\w+::(a_failed_task_holds_back|\w*unknown_at_plan|unknown_values)\w*'

cargo test --locked --workspace --no-run
acceptance=(cargo test --locked --workspace --test acceptance --quiet --)
names=$("${acceptance[@]}" --list | sed -n 's/: test$//p')
failed=()

# Usage: test_on CLI VERSION PATTERN...
test_on() {
  local cli=$1 version=$2 pattern suffix found tests=()
  local folder=$PWD/.tools/versions/$cli-$version
  [ -x "$folder/bin/$cli" ] || scripts/tools.sh --into "$folder" "${cli/tofu/opentofu}=$version"
  for pattern in "${@:3}"; do
    case $pattern in "$identity" | "$action") suffix= ;; *) suffix=::$cli ;; esac
    found=$(grep -Ex "$pattern$suffix" <<<"$names") || { echo "No test matches $pattern." >&2 && exit 1; }
    [ "$pattern" != "$core" ] || found=$(grep -Evx "($functions|$write_only|$unknown_values)$suffix" <<<"$found")
    # shellcheck disable=SC2206
    tests+=($found)
  done
  echo "== $cli $version"
  SCWJOBS_TEST_CLI_DIR=$folder/bin "${acceptance[@]}" --include-ignored --exact "${tests[@]}" || failed+=("$cli $version")
}

test_on terraform 1.3.9 "$core" "$refusal"
test_on terraform 1.5.7 "$core" "$unknown_values" "$import"
test_on terraform 1.7.5 "$mocks"
test_on terraform 1.8.5 "$core" "$unknown_values" "$functions" "$moved" "$refusal"
test_on terraform 1.11.2 "$write_only"
test_on terraform 1.13.5 "$identity"
test_on terraform 1.14.3 "$action"
test_on tofu 1.9.1 "$core" "$unknown_values" "$import" "$functions" "$refusal"
test_on tofu 1.11.5 "$mocks" "$moved" "$write_only"

for cli in terraform tofu; do
  folder=$PWD/.tools/versions/$cli-newest
  rm -rf "$folder"
  scripts/tools.sh --into "$folder" "${cli/tofu/opentofu}"
  "$folder/bin/$cli" version
  test_on "$cli" newest "$core" "$unknown_values" "$import" "$mocks" "$functions" "$moved" "$write_only"
done
test_on terraform newest "$identity" "$action"

[ ${#failed[@]} = 0 ] || { printf 'Tests failed on %s.\n' "${failed[@]}" >&2 && exit 1; }
