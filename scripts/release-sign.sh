#!/usr/bin/env bash
# Writes the detached, binary signature that the registries want. The key comes from
# GPG_PRIVATE_KEY (armored) and GPG_PASSPHRASE (if it has one), and joins no lasting keyring.
# Usage: release-sign.sh FILE SIGNATURE
set -euo pipefail

file=${1:?usage: release-sign.sh FILE SIGNATURE}
signature=${2:?usage: release-sign.sh FILE SIGNATURE}
if [ -z "${GPG_PRIVATE_KEY:-}" ]; then
  echo "Set GPG_PRIVATE_KEY to the armored private key that signs releases." >&2
  exit 1
fi

GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent 2>/dev/null || true; rm -rf "$GNUPGHOME"' EXIT

printf '%s\n' "$GPG_PRIVATE_KEY" | gpg --batch --quiet --import
printf '%s\n' "${GPG_PASSPHRASE:-}" |
  gpg --batch --pinentry-mode loopback --passphrase-fd 0 --output "$GNUPGHOME/signature" --detach-sign "$file"

# Both CLIs accept other kinds of key, so only the registry would notice, after the release.
# OpenPGP's algorithm 1 is RSA.
algorithm=$(gpg --batch --quiet --status-fd 1 --verify "$GNUPGHOME/signature" "$file" 2>/dev/null |
  awk '$2 == "VALIDSIG" { print $9 }')
if [ "$algorithm" != 1 ]; then
  echo "GPG_PRIVATE_KEY must be an RSA key: the Terraform Registry takes no elliptic-curve keys." >&2
  exit 1
fi
cp "$GNUPGHOME/signature" "$signature"
