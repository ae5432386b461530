#!/usr/bin/env bash
# Packs a static linux/amd64 binary and root certificates into an image, with no daemon.
# The result is an archive that `crane push`, `podman load` and `docker load` take.
# Usage: image.sh BINARY CERTIFICATES ARCHIVE
set -euo pipefail

usage="usage: image.sh BINARY CERTIFICATES ARCHIVE"
binary=${1:?$usage} certificates=${2:?$usage} archive=${3:?$usage}
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$(dirname "$0")/../Cargo.toml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The same files always give the same bytes.
pack() {
  tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=go=rX --format=ustar "$@"
}

install -D -m 755 "$binary" "$work/root/usr/local/bin/scwjobs"
install -D -m 644 "$certificates" "$work/root/etc/ssl/certs/ca-certificates.crt"
pack --file "$work/layer.tar" --directory "$work/root" etc usr
digest=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)

cat >"$work/config.json" <<END
{
  "os": "linux",
  "architecture": "amd64",
  "config": {
    "User": "65532:65532",
    "Env": ["PATH=/usr/local/bin"],
    "Entrypoint": ["scwjobs"],
    "Labels": {
      "org.opencontainers.image.source": "https://github.com/scwjobs/terraform-provider-scwjobs",
      "org.opencontainers.image.version": "$version"
    }
  },
  "rootfs": { "type": "layers", "diff_ids": ["sha256:$digest"] }
}
END
echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"scwjobs:$version\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
pack --file "$archive" --directory "$work" config.json layer.tar manifest.json
echo "Built $archive. Push it with: crane push $archive REGISTRY/scwjobs:$version"
