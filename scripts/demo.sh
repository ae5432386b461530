#!/usr/bin/env bash
# Applies and destroys examples/quickstart against the emulator, in a throwaway folder and home.
# Usage: demo.sh FOLDER_WITH_THE_BUILT_BINARIES [EMULATOR_OPTION...]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
binaries=$(cd "${1:?usage: demo.sh FOLDER_WITH_THE_BUILT_BINARIES}" && pwd)
shift
work=$(mktemp -d)
emulator=
trap '[ -z "$emulator" ] || { kill "$emulator" && wait "$emulator"; } || true; rm -rf "$work"' EXIT

# Nothing of a real account or of the user's own Terraform set-up may take part.
for name in $(compgen -e | grep -E '^(SCW_|SCALEWAY_|TF_|XDG_)'); do unset "$name"; done
export HOME=$work TF_CLI_CONFIG_FILE=$work/terraformrc CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1
"$root/scripts/install.sh" "$binaries/terraform-provider-scwjobs" "$work/mirror"
printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$work/mirror" >"$TF_CLI_CONFIG_FILE"

mkfifo "$work/settings"
"$binaries/scwjobs-emulator" --listen 127.0.0.1:0 --exec --quick "$@" >"$work/settings" &
emulator=$!
exec 3<"$work/settings"
for _ in 1 2 3 4 5 6; do
  read -r setting <&3
  export "${setting?}"
done

step() {
  printf '\n$ terraform %s\n' "$*"
  terraform "$@"
}

mkdir "$work/quickstart"
cp "$root"/examples/quickstart/*.tf "$work/quickstart"
cd "$work/quickstart"
export TF_VAR_db_url=postgres://demo:not-a-real-password@db.example/reports
step init
step apply -auto-approve
step plan -detailed-exitcode
step destroy -auto-approve
printf '\nThe job ran on this machine, through the emulator. Nothing was sent to Scaleway.\n'
