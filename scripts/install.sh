#!/usr/bin/env bash
# Copies a built provider into a filesystem mirror, for both Terraform and OpenTofu.
# Usage: install.sh BINARY MIRROR
set -euo pipefail

binary=${1:?usage: install.sh BINARY MIRROR}
mirror=${2:?usage: install.sh BINARY MIRROR}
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
