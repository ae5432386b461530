# shellcheck shell=bash
# Sourced by the demos. Starts the emulator, and sets up a throwaway folder and home that reach only that.
# Its arguments are the demo's: FOLDER_WITH_THE_BUILT_BINARIES [EMULATOR_OPTION...]

root=$(cd "$(dirname "$0")/.." && pwd)
binaries=$(cd "${1:?usage: $0 FOLDER_WITH_THE_BUILT_BINARIES}" && pwd)
work=$(mktemp -d)
emulator=
trap '[ -z "$emulator" ] || { kill "$emulator" && wait "$emulator"; } || true; rm -rf "$work"' EXIT

# Nothing of a real account or of the user's own Terraform set-up may take part.
for name in $(compgen -e | grep -E '^(SCW_|SCALEWAY_|TF_|XDG_)'); do unset "$name"; done
export HOME=$work PATH=$work/bin:$PATH TF_CLI_CONFIG_FILE=$work/terraformrc CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1
"$root/scripts/install.sh" "$binaries/terraform-provider-scwjobs" "$work/mirror"
printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$work/mirror" >"$TF_CLI_CONFIG_FILE"
mkdir "$work/bin"
ln -s "$binaries/terraform-provider-scwjobs" "$work/bin/scwjobs"

mkfifo "$work/settings"
"$binaries/scwjobs-emulator" --listen 127.0.0.1:0 --exec --quick "${@:2}" >"$work/settings" &
emulator=$!
exec 3<"$work/settings"
for _ in 1 2 3 4 5 6; do
  read -r setting <&3
  export "${setting?}"
done

step() {
  printf '\n$ %s\n' "$*"
  "$@"
}
