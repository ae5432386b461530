#!/usr/bin/env bash
# On x86-64 Linux, checks the platforms that make release-check does not build: applies with the aarch64 Linux
# binary under QEMU, and lints the code for Windows and macOS. Zig compiles the dependencies' C code.
# Usage: cross-check.sh EMULATOR
set -euo pipefail

emulator=$(realpath "${1:?usage: cross-check.sh EMULATOR}")
cd "$(dirname "$0")/.."
provider=terraform-provider-scwjobs
arm=aarch64-unknown-linux-musl
# Zig has no headers of Microsoft's. The Rust code is the same for the released -msvc targets.
linted=(x86_64-pc-windows-gnu aarch64-apple-darwin)

qemu=$(command -v qemu-aarch64-static || command -v qemu-aarch64) || {
  echo "Install QEMU's user mode, such as Debian's qemu-user-static, and try again." >&2
  exit 1
}
if [ ! -x .tools/zigbuild/bin/cargo-zigbuild ]; then
  python3 -m venv .tools/zigbuild
  .tools/zigbuild/bin/pip install --quiet cargo-zigbuild==0.24.1 ziglang==0.17.1
fi
PATH=$PWD/.tools/zigbuild/bin:$PATH
rustup target add "$arm" "${linted[@]}"

for target in "${linted[@]}"; do
  cargo-zigbuild clippy --locked --workspace --lib --bins --target "$target" -- -D warnings
  cargo-zigbuild clippy --locked --workspace --lib --profile test --target "$target" -- -D warnings
done

cargo-zigbuild zigbuild --locked --release --package "$provider" --target "$arm"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
printf '#!/usr/bin/env bash\nexec %q %q\n' "$qemu" "$(realpath "${CARGO_TARGET_DIR:-target}/$arm/release/$provider")" >"$work/$provider"
chmod +x "$work/$provider"
scripts/smoke.sh "$work/$provider" "$emulator"
