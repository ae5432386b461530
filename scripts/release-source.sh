#!/usr/bin/env bash
# Fails unless the source address is that of the repository. A release from any other would tell its users,
# in every example and in the module, to install somebody else's provider.
# Usage: release-source.sh OWNER/REPOSITORY
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$(tr '[:upper:]' '[:lower:]' <<<"${1:?usage: release-source.sh OWNER/REPOSITORY}")
address=$(sed -n 's/^source_address=//p' scripts/install.sh)
if [ "${repository#*/}" != terraform-provider-scwjobs ]; then
  echo "The registries take only a repository named terraform-provider-scwjobs. Rename $1." >&2
  exit 1
fi
if [ "${repository%/*}" != "${address%/*}" ]; then
  echo "The source address is $address, but the repository is $1. Run make set-source NAMESPACE=${repository%/*}, and commit." >&2
  exit 1
fi
