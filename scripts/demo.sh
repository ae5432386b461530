#!/usr/bin/env bash
# Applies and destroys examples/quickstart against the emulator, in a throwaway folder and home.
# Usage: demo.sh FOLDER_WITH_THE_BUILT_BINARIES [EMULATOR_OPTION...]
set -euo pipefail
# shellcheck source=scripts/demo-setup.sh
source "$(dirname "$0")/demo-setup.sh"

mkdir "$work/quickstart"
cp "$root"/examples/quickstart/*.tf "$work/quickstart"
cd "$work/quickstart"
export TF_VAR_db_url=postgres://demo:not-a-real-password@db.example/reports
step terraform init
step terraform apply -auto-approve
step terraform plan -detailed-exitcode
step terraform destroy -auto-approve
printf '\nThe job ran on this machine, through the emulator. Nothing was sent to Scaleway.\n'
