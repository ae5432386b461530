#!/usr/bin/env bash
# Downloads an asset of a GitHub release into the current folder, and keeps it only if its sum matches.
# SCWJOBS_RELEASES_URL names a mirror of GitHub.
# Usage: fetch-release.sh REPOSITORY VERSION ASSET CHECKSUMS
set -euo pipefail

repository=$1 version=$2 asset=$3 checksums=$4

# The version is shown through %q, so that a line break in it cannot begin a workflow command.
if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  printf 'Error: %q is not a version. Name one release, as in 1.2.3.\n' "$version" >&2
  exit 1
fi

release=${SCWJOBS_RELEASES_URL:-https://github.com}/$repository/releases/download/v$version
for file in "$asset" "$checksums"; do
  if ! curl --fail --silent --show-error --location --retry 3 --max-time 300 --output "$file" "$release/$file"; then
    echo "Error: Cannot download $release/$file. Check that this release is published." >&2
    exit 1
  fi
done

expected=$(awk -v asset="$asset" '$2 == asset { print $1 }' "$checksums")
# macOS has only shasum.
if command -v sha256sum >/dev/null; then
  actual=$(sha256sum <"$asset")
else
  actual=$(shasum -a 256 <"$asset")
fi
if [ "${actual%% *}" != "$expected" ]; then
  rm "$asset"
  echo "Error: $asset does not match its sum in $checksums, so it is not used. Try again, or choose another version." >&2
  exit 1
fi
