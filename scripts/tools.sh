#!/usr/bin/env bash
# Makes sure that each named program is at hand: from PATH if it is new enough, and otherwise
# installed from conda-forge under .tools, which callers put first on PATH as .tools/bin.
# With PIN_TOOLS=true, as in CI, a program that has a pinned version is always installed at that one.
# Usage: tools.sh PROGRAM..., or tools.sh --into FOLDER PACKAGE=VERSION for a version beside the usual one.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$tools/bin:$PATH

# Sets the oldest version that will do (empty for any), the conda-forge package (empty if only Debian has one), and where else to get it.
describe() {
  case $1 in
    terraform) oldest=1.14 package='terraform>=1.14' page=https://developer.hashicorp.com/terraform/install ;;
    tofu) oldest=1.11 package='opentofu>=1.11' page=https://opentofu.org/docs/intro/install/ ;;
    terragrunt) oldest=1.0 package='terragrunt>=1.0' page=https://github.com/gruntwork-io/terragrunt/releases ;;
    goreleaser) oldest=2.11 package='goreleaser>=2.11' page=https://goreleaser.com/install/ ;;
    gpg) oldest=2.2 package='gnupg>=2.2' page=https://gnupg.org/download/ ;;
    jq) oldest=1.6 package='jq>=1.6' page=https://jqlang.org/download/ ;;
    python3) oldest=3.8 package='python>=3.8' page=https://www.python.org/downloads/ ;;
    protoc) oldest=3.15 package=libprotobuf page=https://protobuf.dev/installation/ ;;
    shellcheck) oldest=0.9 package='shellcheck>=0.9' page=https://www.shellcheck.net ;;
    actionlint) oldest=1.7 package='actionlint>=1.7' page=https://github.com/rhysd/actionlint/releases ;;
    cargo-deny) oldest=0.19 package='cargo-deny>=0.19' page=https://github.com/EmbarkStudios/cargo-deny ;;
    crane) oldest='' package='crane>=0.20' page=https://github.com/google/go-containerregistry/releases ;;
    docker-registry) oldest='' package='' page="your system's package manager, or https://distribution.github.io/distribution/" ;;
    curl | git | unzip | zip) oldest='' package=$1 page="your system's package manager" ;;
    *) echo "tools.sh does not know the program $1." >&2 && exit 2 ;;
  esac
}

# The conda-forge package at the version that the tests and the docs go by, if there is one.
pinned() {
  case $1 in
    terraform) echo terraform=1.15.5 ;;
    tofu) echo opentofu=1.11.5 ;;
    terragrunt) echo terragrunt=1.0.6 ;;
    goreleaser) echo goreleaser=2.11.2 ;;
    crane) echo crane=0.21.6 ;;
    shellcheck) echo shellcheck=0.11.0 ;;
    actionlint) echo actionlint=1.7.12 ;;
    cargo-deny) echo cargo-deny=0.19.0 ;;
  esac
}

is_new_enough() {
  local version
  if [ -z "$oldest" ]; then
    command -v "$1" >/dev/null
    return
  fi
  version=$(CHECKPOINT_DISABLE=1 "$1" --version 2>/dev/null) || return 1
  # conda-forge's Terragrunt gives no number, so it is judged by a command that old ones lack.
  if [ "$version" = "terragrunt version latest" ]; then
    terragrunt stack generate --help >/dev/null 2>&1
    return
  fi
  # conda-forge's GoReleaser gives the date of its commit instead. 2.11 is from July 2025.
  if [[ $1 = goreleaser && $version =~ v0\.0\.0-([0-9]{6}) ]]; then
    [ "${BASH_REMATCH[1]}" -ge 202507 ]
    return
  fi
  version=$(grep -Eo '[0-9]+\.[0-9]+' <<<"$version" | sed -n 1p) || return 1
  [ "$(printf '%s\n' "$oldest" "$version" | sort -t. -k1,1n -k2,2n | sed -n 1p)" = "$oldest" ]
}

# Usage: create FOLDER PACKAGE
create() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  echo "Installing $2 from conda-forge into .tools" >&2
  MAMBA_ROOT_PREFIX=$tools/conda CONDA_PKGS_DIRS=$tools/conda/pkgs \
    "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

# Usage: unpack_deb FOLDER PACKAGE. It needs no root, and changes nothing outside FOLDER.
unpack_deb() (
  command -v apt-get >/dev/null || exit 1
  echo "Unpacking $2 from this system's packages into .tools" >&2
  mkdir -p "$1/apt/lists/partial" && cd "$1/apt" || exit 1
  own=(--quiet=2 -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
  # One source that is out of reach fails the update, although the others have answered.
  apt-get "${own[@]}" update >&2 || true
  apt-get "${own[@]}" download "$2" >&2 && dpkg-deb --extract ./"$2"_*.deb .. && cd .. && ln -s usr/bin bin && rm -r apt
)

install() {
  rm -rf "${tools:?}/envs/$1"
  if [ -n "$package" ]; then
    create "$tools/envs/$1" "$package" || return 1
  else
    unpack_deb "$tools/envs/$1" "$1" || return 1
  fi
  mkdir -p "$tools/bin"
  ln -sf "../envs/$1/bin/$1" "$tools/bin/$1"
  hash -r
}

if [ "${1:-}" = --into ]; then
  create "$2" "$3" || { echo "Cannot install $3. That takes micromamba, mamba or conda on PATH." >&2 && exit 1; }
  exit
fi

missing=()
command -v cargo >/dev/null || missing+=("Rust 1.95 or later: https://rustup.rs")
# On Windows, Rust finds Microsoft's compiler by itself.
[ "${OS:-}" = Windows_NT ] || command -v cc >/dev/null || missing+=("a C compiler, such as Debian's build-essential or Xcode's command line tools")
for program in "$@"; do
  describe "$program"
  if [ "${PIN_TOOLS:-}" = true ] && [ -n "$(pinned "$program")" ]; then
    package=$(pinned "$program")
    compgen -G "$tools/envs/$program/conda-meta/${package/=/-}-*.json" >/dev/null || install "$program"
  else
    is_new_enough "$program" || { install "$program" && is_new_enough "$program"; }
  fi ||
    missing+=("$program${oldest:+ $oldest or later}: $page${package:+ (or micromamba, with which this script installs it)}")
done

if [ ${#missing[@]} -gt 0 ]; then
  echo "Install the following, put it on PATH, and try again:" >&2
  printf '  - %s\n' "${missing[@]}" >&2
  exit 1
fi
