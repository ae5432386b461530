#!/usr/bin/env bash
# Applies examples/night against the emulator, and skips through two nights of its pipeline and its monitor.
# Usage: demo-night.sh FOLDER_WITH_THE_BUILT_BINARIES
set -euo pipefail
# The jobs' lines come on stderr, and belong between the headings.
exec 2>&1
set -- "$@" --starts-at 2027-01-04T12:00:00Z
# shellcheck source=scripts/demo-setup.sh
source "$(dirname "$0")/demo-setup.sh"

heading() {
  printf '\n== %s\n' "$*"
}

quietly() {
  printf '$ %s\n' "$*"
  "$@" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }
}

apply() {
  quietly terraform apply -auto-approve "$@"
  terraform plan -detailed-exitcode "$@" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }
}

ended_runs() {
  scwjobs runs --job "$1" --state succeeded --state failed --state interrupted --since 7d --json | grep -c '"id"' || true
}

# Moves the emulator's clock on to the next firing, which is that job's, and waits for the end of its run.
fire() {
  local before
  before=$(ended_runs "$1")
  kill -USR1 "$emulator"
  for _ in $(seq 600); do
    [ "$(ended_runs "$1")" = "$before" ] || return 0
    sleep 0.2
  done
  echo "No run of $1 has ended." && exit 1
}

mkdir -p "$work/examples/night"
cp -R "$root/modules" "$work"
cp "$root"/examples/night/*.tf "$work/examples/night"
cd "$work/examples/night"
export TZ=UTC TF_VAR_scwjobs_image=example.test/scwjobs:0.1.0
export TF_VAR_webhook_url=$SCW_API_URL/hooks/slack TF_VAR_heartbeat_url=$SCW_API_URL/hooks/heartbeat

heading "Noon: three steps, a pipeline and a monitor are applied"
quietly terraform init
apply
heading "03:15: the pipeline fires, and its second step fails"
fire nightly
heading "04:00: the monitor tells the webhook"
fire monitor
heading "05:00: nothing is new, so only the heartbeat hears from it"
fire monitor
heading "The step is mended"
apply -var is_mended=true
heading "03:15: the pipeline fires again"
fire nightly
heading "04:00: the monitor tells that it is resolved"
fire monitor
step scwjobs status --since 2d
printf '\nThe jobs ran on this machine, through the emulator. Nothing was sent to Scaleway.\n'
