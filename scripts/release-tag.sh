#!/usr/bin/env bash
# Fails unless a tag names the version in Cargo.toml, which is the one that the binary reports.
# Usage: release-tag.sh TAG
set -euo pipefail
cd "$(dirname "$0")/.."

tag=${1:?usage: release-tag.sh TAG}
package=$(cargo pkgid --offline --package terraform-provider-scwjobs)
version=${package##*[#@]}
if [ "$tag" != "v$version" ]; then
  echo "The tag is $tag, but Cargo's version is $version. Tag v$version, or change Cargo.toml and Cargo.lock." >&2
  exit 1
fi
