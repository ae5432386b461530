#!/usr/bin/env bash
# Has Terraform start a built provider, and apply examples/quickstart with it against a built emulator.
# That takes the plugin handshake, mutual TLS and every kind of call. It runs under Git Bash too.
# Usage: smoke.sh PROVIDER EMULATOR
set -euo pipefail

provider=${1:?usage: smoke.sh PROVIDER EMULATOR}
emulator=${2:?usage: smoke.sh PROVIDER EMULATOR}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Windows' programs do not know the shell's own paths.
if command -v cygpath >/dev/null; then work=$(cygpath --mixed "$work"); fi

mkdir "$work/plugins" "$work/configuration"
cp "$provider" "$work/plugins"
chmod +x "$work"/plugins/*
cp "$(dirname "$0")/../examples/quickstart/main.tf" "$work/configuration"
printf 'provider_installation {\n  dev_overrides {\n    "scwjobs/scwjobs" = "%s"\n  }\n}\n' "$work/plugins" >"$work/terraformrc"
# Nothing of the user's own Terraform set-up may take part. The emulator hides their account.
for name in $(compgen -e | grep -E '^(TF_|XDG_)'); do unset "$name"; done
export HOME=$work TF_CLI_CONFIG_FILE=$work/terraformrc CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
export TF_VAR_db_url=postgres://smoke@db.example/reports

# shellcheck disable=SC2016
"$emulator" --quick -- "$BASH" -ec '
  terraform -chdir="$1" apply -auto-approve
  terraform -chdir="$1" plan -detailed-exitcode
  terraform -chdir="$1" destroy -auto-approve
' smoke "$work/configuration"
echo "smoke: the provider has applied, planned no change and destroyed"
