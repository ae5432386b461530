#!/usr/bin/env bash
# The step of action.yml: installs the release VERSION for this runner, and puts it on PATH under both its names.
set -euo pipefail

provider=terraform-provider-scwjobs
repository=scwjobs/terraform-provider-scwjobs
scripts=$(cd "$(dirname "$0")" && pwd)
version=${VERSION:-}
version=${version#v}

unsupported() {
  echo "Error: There is no scwjobs for $RUNNER_OS on $RUNNER_ARCH. Use a Linux, macOS or Windows runner on X64 or ARM64." >&2
  exit 1
}

suffix=
case $RUNNER_OS in
  Linux) os=linux ;;
  macOS) os=darwin ;;
  Windows) os=windows suffix=.exe ;;
  *) unsupported ;;
esac
case $RUNNER_ARCH in
  X64) arch=amd64 ;;
  ARM64) arch=arm64 ;;
  *) unsupported ;;
esac

# In the runner's own spelling, which PATH needs on Windows.
folder=$RUNNER_TEMP/scwjobs-$$
archive=${provider}_${version}_${os}_$arch.zip
mkdir -p "$folder/bin"
cd "$folder"
bash "$scripts/fetch-release.sh" "$repository" "$version" "$archive" "${provider}_${version}_SHA256SUMS"

binary=${provider}_v$version$suffix
unzip -q -o "$archive" "$binary"
chmod +x "$binary"
cp "$binary" "bin/scwjobs$suffix"
mv "$binary" "bin/$provider$suffix"
echo "$folder/bin" >>"$GITHUB_PATH"
echo "archive=$folder/$archive" >>"$GITHUB_OUTPUT"
