#!/usr/bin/env bash
# Releases a copy of this tree for this machine's platform, serves it as a registry on loopback, and
# applies modules/workload with it against the released emulator. Does the same for `cargo install --git`.
# Usage: release-check.sh FOLDER
# FOLDER keeps the copy, its assets and the compiled dependencies, which a later run reuses.
set -euo pipefail

usage="usage: release-check.sh FOLDER"
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mkdir -p "${1:?$usage}" && cd "$1" && pwd)
copy=$folder/source
project=terraform-provider-scwjobs
namespace='release-check'
address=$namespace/scwjobs

work=$(mktemp -d)
log=$work/log
servers=()
clean_up() {
  local pid
  for pid in ${servers[@]+"${servers[@]}"}; do { kill "$pid" && wait "$pid"; } 2>/dev/null || true; done
  gpgconf --homedir "$work/gnupg" --kill gpg-agent 2>/dev/null || true
  rm -rf "$work"
}
trap clean_up EXIT

passed=0
pass() {
  passed=$((passed + 1))
  echo "ok: $1"
}

fail() {
  [ ! -f "$log" ] || cat "$log" >&2
  echo "FAILED: $1" >&2
  exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
  "$@" >"$log" 2>&1 || fail "$*"
}

# The last command must have printed this. The CLIs wrap their messages, so lines are joined.
printed() {
  [[ $(tr -s '[:space:]' ' ' <"$log") =~ $1 ]] || fail "the output does not match: $1"
}

# Usage: refused PATTERN COMMAND...
refused() {
  if "${@:2}" >"$log" 2>&1; then fail "this should have been refused: ${*:2}"; fi
  printed "$1"
}

forget() {
  local name
  for name in $(compgen -e | grep -Ei "$1"); do unset "$name"; done
}

# The fixed date gives an unchanged tree the same commit, so cargo's checkouts do not pile up.
git_in_copy() {
  GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_DATE=2000-01-01T00:00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00:00Z \
    git -C "$copy" -c user.name=release-check -c user.email=release-check@example.invalid "$@"
}

copy_the_tree() {
  local path
  rm -rf "$copy"
  mkdir "$copy"
  git -C "$root" ls-files -z --cached --others --exclude-standard |
    while IFS= read -r -d '' path; do [ ! -e "$root/$path" ] || printf '%s\0' "$path"; done |
    tar -C "$root" --null -T - -cf - | tar -C "$copy" -xf -
  quietly git_in_copy init
  # Only one target can be run here.
  TARGET=$target perl -0pi -e 's/(targets: &targets)\n(?: {6}- .*\n)+/$1 [$ENV{TARGET}]\n/ or die "no list of targets\n"' "$copy/.goreleaser.yml"
}

check_set_source() {
  local original before
  original=$(sed -n 's/^source_address=//p' "$copy/scripts/install.sh")
  quietly git_in_copy add --all
  before=$(git_in_copy write-tree)
  refused 'is not a namespace' "$copy/scripts/set-source.sh" not/one
  refused 'with another meaning' "$copy/scripts/set-source.sh" release
  quietly "$copy/scripts/set-source.sh" a-first-try
  quietly "$copy/scripts/set-source.sh" "${original%/*}"
  quietly git_in_copy diff --exit-code "$before"
  pass "set-source refuses bad namespaces, and can be undone"

  refused "make set-source NAMESPACE=$namespace" "$copy/scripts/release-source.sh" "$namespace/$project"
  quietly "$copy/scripts/set-source.sh" "$namespace"
  quietly "$copy/scripts/release-source.sh" "$namespace/$project"
  if git_in_copy grep -nwF -e "$original" -e "${original%/*}/$project" -- . ':!scripts/set-source.sh' >"$log"; then
    fail "set-source left the old namespace behind"
  fi
  quietly git_in_copy grep -F "\"$address\"" -- modules/workload
  pass "set-source moves everything to $address, whose repository may release only after that"
}

tag_the_copy() {
  quietly git_in_copy commit --all --message "Release $version"
  quietly git_in_copy tag "v$version"
  # GoReleaser reads no tag from a repository without a remote.
  quietly git_in_copy remote add origin "file://$copy"
  refused "Cargo's version is $version" "$copy/scripts/release-tag.sh" "v$version.1"
  pass "a tag that differs from Cargo's version is refused"
}

# This comes before GoReleaser's build, which can then reuse what it compiled from the same files.
install_with_cargo() {
  echo "Building $version for $target with cargo install --git. This takes minutes."
  # Cargo takes a git checkout for unchanged, and would install whichever provider it built last.
  quietly cargo clean --locked --release --target "$target" --manifest-path "$copy/Cargo.toml" --workspace
  cd "$work"
  AWS_LC_SYS_NO_JITTER_ENTROPY=1 CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false \
    quietly cargo install --locked --git "file://$copy" --root "$work/cargo" "$project"
  printed "Compiling $project v$version"
  pass "cargo install --git compiles the provider"
}

build_the_release() {
  mkdir -m 700 "$work/gnupg"
  od -An -N16 -tx1 /dev/urandom | tr -d ' ' >"$work/passphrase"
  local gpg=(gpg --homedir "$work/gnupg" --batch --quiet --pinentry-mode loopback --passphrase-file "$work/passphrase")
  quietly "${gpg[@]}" --quick-generate-key "Throwaway release key" rsa3072 sign 1d
  "${gpg[@]}" --armor --export >"$work/public.asc"
  key_id=$("${gpg[@]}" --with-colons --list-keys | awk -F: '$1 == "pub" { print $5 }')

  cd "$copy"
  GPG_PRIVATE_KEY=$("${gpg[@]}" --armor --export-secret-keys) GPG_PASSPHRASE=$(<"$work/passphrase") \
    quietly goreleaser release --snapshot --clean
  cd "$work"
}

unpack_the_emulator() {
  local archive=$copy/dist/scwjobs-emulator_${version}_${os}_$arch.tar.gz
  quietly gpg --homedir "$work/gnupg" --batch --verify "$archive.sig" "$archive"
  quietly tar -C "$work" -xzf "$archive" scwjobs-emulator
  emulator=$work/scwjobs-emulator
  pass "the emulator has a signed archive of its own"
}

# Lays the assets out as static files that answer the provider registry protocol.
lay_out_the_registry() {
  local base=$work/registry/v1/providers/$address protocols
  assets=$work/registry/assets
  zip=${project}_${version}_${os}_$arch.zip
  sums=${project}_${version}_SHA256SUMS
  local manifest=${project}_${version}_manifest.json
  mkdir -p "$assets" "$base/$version/download/$os"
  quietly cp "$copy/dist/$zip" "$copy/dist/$sums" "$copy/dist/$sums.sig" "$assets"
  # GoReleaser renames the manifest only as it uploads it.
  cp "$copy/terraform-registry-manifest.json" "$assets/$manifest"

  (cd "$assets" && shasum -a 256 "$zip" "$manifest") | sort >"$work/sums"
  quietly diff "$work/sums" <(sort "$assets/$sums")
  quietly python3 -m zipfile --extract "$assets/$zip" "$work/unzipped"
  quietly test -f "$work/unzipped/${project}_v$version"
  pass "SHA256SUMS covers only the manifest and $zip, which holds ${project}_v$version"

  protocols=$(jq -c .metadata.protocol_versions "$assets/$manifest")
  jq -n --arg version "$version" --argjson protocols "$protocols" --arg os "$os" --arg arch "$arch" \
    '{versions: [{$version, $protocols, platforms: [{$os, $arch}]}]}' >"$base/versions"
  download=$base/$version/download/$os/$arch
  jq -n --argjson protocols "$protocols" --arg os "$os" --arg arch "$arch" --arg filename "$zip" --arg sums "$sums" \
    --arg shasum "$(digest "$assets/$zip")" --arg key_id "$key_id" --rawfile ascii_armor "$work/public.asc" '{
      $protocols, $os, $arch, $filename, $shasum,
      download_url: "/assets/\($filename)",
      shasums_url: "/assets/\($sums)",
      shasums_signature_url: "/assets/\($sums).sig",
      signing_keys: {gpg_public_keys: [{$key_id, $ascii_armor}]}
    }' >"$download"
}

digest() {
  shasum -a 256 "$1" | cut -d' ' -f1
}

start_the_servers() {
  local line
  mkfifo "$work/banner" "$work/settings"
  python3 -u -m http.server --bind 127.0.0.1 --directory "$work/registry" 0 >"$work/banner" 2>"$work/requests" &
  servers+=($!)
  exec 3<"$work/banner"
  read -r -t 60 line <&3 || log=$work/requests fail "the file server did not start"
  [[ $line =~ port\ ([0-9]+) ]] || fail "the file server named no port: $line"
  registry=http://127.0.0.1:${BASH_REMATCH[1]}

  "$emulator" --listen 127.0.0.1:0 --exec --quick >"$work/settings" 2>"$work/emulator" &
  servers+=($!)
  exec 4<"$work/settings"
  for _ in 1 2 3 4 5 6; do
    read -r -t 60 line <&4 || log=$work/emulator fail "the emulator did not start"
    export "${line?}"
  done
}

# Moves to a new configuration that calls the module, with a new home and an empty CLI config.
enter() {
  export HOME=$work/$1/home TF_CLI_CONFIG_FILE=$work/$1/home/terraformrc
  mkdir -p "$HOME" "$work/$1/configuration"
  : >"$TF_CLI_CONFIG_FILE"
  cd "$work/$1/configuration"
  cp -R "$copy/modules/workload" workload
  cat >workload.yaml <<EOF
workload:
  name: $1
  scaleway:
    job:
      nightly:
        image: docker.io/library/alpine:3.22
        command: [sh, -c, 'test "\$TOKEN" = "not-a-\$KIND"']
        schedule: "17 6 1 1 *"
        env:
          KIND: secret
          TOKEN: {secretRef: TOKEN}
EOF
  cat >main.tf <<'EOF'
module "workload" {
  source        = "./workload"
  workload_yaml = file("workload.yaml")
  secrets       = { TOKEN = "not-a-secret" }
}

output "job" {
  value = module.workload.jobs["nightly"].id
}
EOF
}

# Sends the CLIs to the local files for their default registries, so the module stays as published.
use_the_registry() {
  printf 'host "%s" {\n  services = { "providers.v1" = "%s/v1/providers/" }\n}\n' \
    registry.terraform.io "$registry" registry.opentofu.org "$registry" >"$TF_CLI_CONFIG_FILE"
}

# Usage: apply_and_run CLI BINARY, where init must have installed a copy of BINARY.
apply_and_run() {
  local installed=(.terraform/providers/*/"$address/$version/${os}_$arch/$project"*) job
  quietly cmp "${installed[0]}" "$2"
  quietly "$1" apply -auto-approve
  printed 'Resources: [1-9][0-9]* added'
  quietly "$1" plan -detailed-exitcode
  job=$("$1" output -raw job)
  # The job succeeds only if its variable and its secret both reach it.
  quietly "${installed[0]}" run --job "$job"
  quietly "$1" destroy -auto-approve
}

check_the_signed_install() {
  enter "$1-registry"
  use_the_registry
  quietly "$1" init
  printed "Installed $address v$version \((self-)?signed, key ID $key_id\)"
  pass "$1: init installs the release, and checks its signature"
  apply_and_run "$1" "$work/unzipped/${project}_v$version"
  pass "$1: the release applies the module, plans no change, runs the job and destroys it"
}

# Usage: check_that_init_refuses NAME PATTERN WHAT
check_that_init_refuses() {
  local cli
  for cli in terraform tofu; do
    enter "$cli-$1"
    use_the_registry
    refused "$2" "$cli" init
    [ -z "$(find . -type f -name "$project*")" ] || fail "$cli unpacked $3"
    pass "$cli: init refuses $3"
  done
}

check_altered_releases() {
  local genuine
  genuine=$(digest "$assets/$zip")
  # It remains a sound archive with a working provider, so only its checksum gives it away.
  echo altered >>"$work/unzipped/LICENSE"
  quietly python3 -m zipfile --create "$assets/$zip" "$work"/unzipped/*
  check_that_init_refuses altered 'incorrect checksum' "an altered zip"

  perl -pi -e "s/$genuine/$(digest "$assets/$zip")/" "$assets/$sums" "$download"
  check_that_init_refuses rehashed 'invalid signature' "an altered zip with checksums to match"
}

# Runs the Action's step against the assets, laid out as GitHub serves them.
check_the_action() {
  local release=$work/registry/$namespace/$project/releases/download/v$version system=Linux processor=X64
  [ "$os" = linux ] || system=macOS
  [ "$arch" = amd64 ] || processor=ARM64
  mkdir -p "$release" "$work/runner"
  cp "$assets/$zip" "$assets/$sums" "$release"
  SCWJOBS_RELEASES_URL=$registry VERSION=$version RUNNER_OS=$system RUNNER_ARCH=$processor RUNNER_TEMP=$work/runner \
    GITHUB_PATH=$work/runner/path GITHUB_OUTPUT=$work/runner/output quietly "$copy/scripts/action.sh"
  quietly "$(<"$work/runner/path")/scwjobs" runs
  pass "the Action installs the release, whose scwjobs reaches the emulator"
}

# Packs the released binary as the workflow does, and takes it back out of a registry.
check_the_image() {
  local line image
  if [ "${os}_$arch" != linux_amd64 ]; then
    echo "ignored: the image, which is for linux_amd64"
    return
  fi
  quietly "$copy/scripts/image.sh" "$work/unzipped/${project}_v$version" /etc/ssl/certs/ca-certificates.crt "$work/image.tar"
  mkfifo "$work/crane"
  crane registry serve --address 127.0.0.1:0 2>"$work/crane" &
  servers+=($!)
  exec 5<"$work/crane"
  read -r -t 60 line <&5 || fail "the registry did not start"
  image=127.0.0.1:${line##* }/scwjobs:$version
  quietly crane push "$work/image.tar" "$image"
  quietly crane validate --remote "$image"
  quietly crane export "$image" "$work/root.tar"
  quietly tar -C "$work" -xf "$work/root.tar" usr
  quietly "$work/usr/local/bin/scwjobs" runs
  pass "the image goes through a registry, and its scwjobs reaches the emulator"
}

# Usage: check_cargo_install CLI REGISTRY_HOST. These are the steps of the publishing guide.
check_cargo_install() {
  enter "$1-cargo"
  local mirror=$HOME/.terraform.d/plugins/$2/$address/$version/${os}_$arch
  mkdir -p "$mirror"
  cp "$work/cargo/bin/$project" "$mirror"
  quietly "$1" init
  apply_and_run "$1" "$work/cargo/bin/$project"
  pass "$1: the provider from cargo install --git does the same"
}

# Nothing of a real account, a real key or the user's own Terraform set-up may take part.
forget '^(SCW_|SCALEWAY_|TF_|TOFU_|GPG_|GORELEASER_|GIT_(DIR|WORK_TREE|INDEX_FILE)$|PREBUILT$)'
cd "$root"
target=$(rustc -vV | sed -n 's/^host: //p' | sed 's/-linux-gnu$/-linux-musl/')
if [[ $target = *-musl ]]; then
  command -v musl-gcc >/dev/null || fail "a release for Linux needs musl-gcc. Install it, such as from Debian's musl-tools."
  export "CC_${target//-/_}=musl-gcc"
fi
quietly rustup target add "$target"
version=$(cargo pkgid --offline --package "$project" | sed 's/.*[#@]//')
os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(sed 's/-.*//; s/x86_64/amd64/; s/aarch64/arm64/' <<<"$target")
# One folder and one target for both builds, so that dependencies are compiled once.
export CARGO_TARGET_DIR=$folder/build CARGO_BUILD_TARGET=$target

copy_the_tree
check_set_source
tag_the_copy
install_with_cargo
build_the_release
unpack_the_emulator
lay_out_the_registry

forget '^XDG_|_proxy$'
start_the_servers
# The file server turns down what is sent to it as a proxy, so no real registry can be reached.
export HTTPS_PROXY=$registry CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0 TF_CLI_ARGS=-no-color
check_the_signed_install terraform
check_the_signed_install tofu
check_cargo_install terraform registry.terraform.io
check_cargo_install tofu registry.opentofu.org
check_the_action
check_the_image
check_altered_releases
quietly "$copy/scripts/smoke.sh" "$work/unzipped/${project}_v$version" "$emulator"
pass "the release passes the workflow's own smoke test"

echo "The assets are in $copy/dist. Nothing was published, or sent to Scaleway."
echo "release-check: $passed passed, 0 failed"
