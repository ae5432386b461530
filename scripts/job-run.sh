#!/usr/bin/env bash
# The steps of .github/workflows/scaleway-job-run.yml. It takes every input from a variable, and `run` needs
# no other file of this repository.
#
#   job-run.sh install   Fetches Terragrunt for Linux into TOOLS_DIR, and mirrors the provider's zip. With
#                        TF_CLI_CONFIG_FILE=$TOOLS_DIR/cli.tfrc, other versions come from the registry.
#                        PROVIDER_ARCHIVE, TERRAGRUNT_VERSION; for a mirror of GitHub, SCWJOBS_RELEASES_URL.
#   job-run.sh run       Starts a job with the key of its runner.
#                        UNIT_DIR, JOB; optionally RUNNER_UNIT_DIR, JOB_ARGS, JOB_ENV, WAIT.
set -euo pipefail

provider=terraform-provider-scwjobs
source_address=scwjobs/scwjobs

# Inputs are shown through %q, so that a line break in one cannot begin a workflow command.
fail() {
  local format=$1
  shift
  # shellcheck disable=SC2059
  printf "Error: $format\n" "$@" >&2
  exit 1
}

need() {
  local name
  for name in "$@"; do
    [ -n "${!name:-}" ] || fail '%s is empty. Give it a value.' "$name"
  done
}

install_tools() {
  need TOOLS_DIR PROVIDER_ARCHIVE TERRAGRUNT_VERSION
  local scripts asset registry mirror
  scripts=$(cd "$(dirname "$0")" && pwd)
  asset=terragrunt_linux_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  mkdir -p "$TOOLS_DIR"
  cd "$TOOLS_DIR"
  "$scripts/fetch-release.sh" gruntwork-io/terragrunt "$TERRAGRUNT_VERSION" "$asset" SHA256SUMS
  mv "$asset" terragrunt
  chmod +x terragrunt

  # Reading a unit's outputs needs an init, and so the provider. Both CLIs look in this mirror.
  for registry in registry.terraform.io registry.opentofu.org; do
    mirror=$HOME/.terraform.d/plugins/$registry/$source_address
    mkdir -p "$mirror"
    cp "$PROVIDER_ARCHIVE" "$mirror"
  done
  # By default, a provider that is in that mirror is no longer looked for in its registry.
  printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n  direct {}\n}\n' "$HOME/.terraform.d/plugins" >cli.tfrc
}

outputs_of() {
  [ -f "$1/terragrunt.hcl" ] ||
    fail '%q has no terragrunt.hcl. Give the folder of a unit, from the root of the repository.' "$1"
  local errors status=0
  # The outputs go on to stdout, and what is said of them is kept.
  { errors=$(terragrunt run --working-dir="$1" --non-interactive --no-color -- output -json 2>&1 >&3) || status=$?; } 3>&1
  [ -z "$errors" ] || printf '%s\n' "$errors" >&2
  [ "$status" != 0 ] || return 0
  if grep -Eqi 'Failed to (install provider|query available provider packages|resolve provider packages)' <<<"$errors"; then
    fail 'Cannot install the providers of %q or of a unit that it depends on: see above. A lock file that was written after "make install" has the checksum of that build. Delete its entry for %s, run "providers lock -platform=linux_amd64" without that build, and commit. Or set provider_version to the locked version.' \
      "$1" "$source_address"
  fi
  fail 'Cannot read the outputs of %q: see above. Check the credentials of its state and the sops key, and that the units it depends on are applied.' "$1"
}

# query JSON FILTER: the JSON holds secrets, so it goes through a pipe and never into an argument.
query() {
  printf '%s' "$1" | jq --raw-output --arg job "$JOB" "$2"
}

run_job() {
  need UNIT_DIR JOB
  local runner_dir=${RUNNER_UNIT_DIR:-$UNIT_DIR} outputs job_id access_key secret_key applied
  local options=("--args=${JOB_ARGS:-}" "--env=${JOB_ENV:-}")
  case ${WAIT:-true} in
    true) ;;
    false) options+=(--no-wait) ;;
    *) fail 'WAIT is %q. Use true or false.' "$WAIT" ;;
  esac

  outputs=$(outputs_of "$UNIT_DIR")
  # shellcheck disable=SC2016
  job_id=$(query "$outputs" '.jobs.value[$job].id // empty')
  if [ -z "$job_id" ]; then
    applied=$(query "$outputs" '.jobs.value // {} | keys | join(", ")')
    fail 'The job %q has not been applied in %q. Apply that unit first, or use the key of an applied job: %s.' \
      "$JOB" "$UNIT_DIR" "${applied:-there is none}"
  fi

  [ "$runner_dir" = "$UNIT_DIR" ] || outputs=$(outputs_of "$runner_dir")
  access_key=$(query "$outputs" '.job_runner.value.access_key // empty')
  secret_key=$(query "$outputs" '.job_runner.value.secret_key // empty')
  if [ -z "$access_key" ] || [ -z "$secret_key" ]; then
    fail '%q has no job_runner output with a key. Apply it, or set runner_unit_dir to the unit that makes the runner.' "$runner_dir"
  fi
  # Only GitHub takes these lines out of the log.
  if [ "${GITHUB_ACTIONS:-}" = true ]; then
    printf '::add-mask::%s\n' "$access_key" "$secret_key"
  fi

  # With exec, cancelling the step signals the provider itself, which stops the run.
  export SCW_ACCESS_KEY=$access_key SCW_SECRET_KEY=$secret_key
  exec "$provider" run "--job=$job_id" "${options[@]}"
}

case ${1:-} in
  install) install_tools ;;
  run) run_job ;;
  *) echo 'usage: job-run.sh install|run' >&2 && exit 2 ;;
esac
