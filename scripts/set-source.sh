#!/usr/bin/env bash
# Sets the provider's source address to NAMESPACE/scwjobs and its GitHub repository to
# NAMESPACE/terraform-provider-scwjobs, in every text file that git does not ignore.
# Usage: set-source.sh NAMESPACE
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C

refuse() {
  printf '%s\n' "$@" >&2
  exit 2
}

[[ $# = 1 && -n $1 ]] || refuse "Usage: scripts/set-source.sh NAMESPACE, or make set-source NAMESPACE=name"
[[ $1 =~ ^[A-Za-z0-9]+(-[A-Za-z0-9]+)*$ && ${#1} -le 39 ]] ||
  refuse "\"$1\" is not a namespace. Give a GitHub user or organization: up to 39 letters and digits, with single hyphens between them."
# GitHub ignores case, and the CLIs look for a mirror's folders in lower case.
new=$(tr '[:upper:]' '[:lower:]' <<<"$1")
old=$(sed -n 's|^source_address=\([a-z0-9-]*\)/scwjobs$|\1|p' scripts/install.sh)
[ -n "$old" ] || refuse "scripts/install.sh has no source_address line to read the present namespace from."

# The Perl pattern for a namespace, where it begins the address or the repository.
pattern() {
  printf '(?<![\\w$.-])(?:%s)(?=/(?:terraform-provider-)?scwjobs(?![\\w-]))' "$1"
}

files=()
while IFS= read -r -d '' file; do
  [ "$file" = scripts/set-source.sh ] || files+=("./$file")
done < <(git grep --no-index --exclude-standard -I -l -z scwjobs)
[ ${#files[@]} -gt 0 ] || refuse "git found no file to change."

# Prints the files that use a namespace.
using() {
  PATTERN=$(pattern "$1") perl -ne 'if (/$ENV{PATTERN}/) { print "$ARGV\n"; close ARGV }' "${files[@]}"
}

# A name such as "release" also reads as the folder of a binary, which a later run would rewrite.
if [[ $new != "$old" && $new != scwjobs ]]; then
  clashes=$(using "$new")
  [ -z "$clashes" ] || refuse "\"$new\" already stands before the provider's name, with another meaning, in:" "$clashes"
fi

# The original namespace comes back with each merge from upstream, so it is always replaced too.
changed=0
while IFS= read -r file; do
  PATTERN=$(pattern "$old|scwjobs") NEW=$new perl -pi -e 's/$ENV{PATTERN}/$ENV{NEW}/g' "$file"
  changed=$((changed + 1))
done < <(using "(?!$new/)(?:$old|scwjobs)")
echo "The source address is $new/scwjobs and the repository $new/terraform-provider-scwjobs. Files changed: $changed."
