#!/usr/bin/env bash
# Builds the provider or the emulator for one target, and leaves it where GoReleaser looks for it:
# target/TRIPLE/release/NAME. GoReleaser calls this in place of cargo, hence the arguments.
# With PREBUILT set, it compiles nothing and takes the binary from $PREBUILT/TRIPLE.
# Usage: release-build.sh build --target=TRIPLE --package=PACKAGE [--name=NAME]
set -euo pipefail
cd "$(dirname "$0")/.."

target='' package='' name=''
for argument in "$@"; do
  case $argument in
    build) ;;
    --target=*) target=${argument#*=} ;;
    --package=*) package=${argument#*=} ;;
    --name=*) name=${argument#*=} ;;
    *) echo "release-build.sh does not know the argument $argument." >&2 && exit 2 ;;
  esac
done
: "${target:?--target=TRIPLE is required}" "${package:?--package=PACKAGE is required}"

file=$package
if [[ $target = *-windows-* ]]; then
  file+=.exe
  # Otherwise users would need the Visual C++ runtime.
  export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static"
fi

if [ -n "${PREBUILT:-}" ]; then
  built=$PREBUILT/$target/$file
else
  cargo build --locked --release --package="$package" --target="$target"
  built=${CARGO_TARGET_DIR:-target}/$target/release/$file
fi

if [[ $target = *-linux-musl ]]; then
  headers=$(readelf --program-headers --dynamic "$built")
  if grep -E 'INTERP|NEEDED' <<<"$headers" >&2; then
    echo "$built needs a library, and HCP Terraform runs only static binaries." >&2
    exit 1
  fi
fi

wanted=target/$target/release/${name:-$file}
mkdir -p "$(dirname "$wanted")"
[ "$built" -ef "$wanted" ] || cp "$built" "$wanted"
# A workflow's artifacts lose their mode on the way.
chmod 755 "$wanted"
