#!/usr/bin/env bash
# Copies a built provider into a filesystem mirror, for both Terraform and OpenTofu.
# With BIN_DIR, also copies it there as the command scwjobs, and the emulator that is beside it.
# Usage: install.sh BINARY MIRROR [BIN_DIR]
set -euo pipefail

binary=${1:?usage: install.sh BINARY MIRROR [BIN_DIR]}
mirror=${2:?usage: install.sh BINARY MIRROR [BIN_DIR]}
source_address=scwjobs/scwjobs

version=$("$binary" --version | cut -d' ' -f2)
os=$(uname -s | tr '[:upper:]' '[:lower:]')
suffix=
case $os in mingw* | msys* | cygwin*) os=windows suffix=.exe ;; esac
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

for registry in registry.terraform.io registry.opentofu.org; do
  folder=$mirror/$registry/$source_address/$version/${os}_$arch
  mkdir -p "$folder"
  # A copy that is running cannot be overwritten, but it can be replaced.
  rm -f "$folder/terraform-provider-scwjobs_v$version$suffix"
  cp "$binary" "$folder/terraform-provider-scwjobs_v$version$suffix"
done
echo "Installed $source_address $version into $mirror"

[ $# -ge 3 ] || exit 0
mkdir -p "$3"
bin_dir=$(cd "$3" && pwd)
rm -f "$bin_dir/scwjobs$suffix" "$bin_dir/scwjobs-emulator$suffix"
cp "$binary" "$bin_dir/scwjobs$suffix"
cp "$(dirname "$binary")/scwjobs-emulator$suffix" "$bin_dir"
echo "Installed the commands scwjobs and scwjobs-emulator into $bin_dir"
if ! [ "$(command -v scwjobs || true)" -ef "$bin_dir/scwjobs$suffix" ]; then
  printf 'For your shell to find it, add this to its profile:\n  export PATH=%q:"%s"\n' "$bin_dir" "\$PATH"
fi
