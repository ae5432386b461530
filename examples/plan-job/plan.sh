#!/bin/sh
# Plans DIRECTORY of the repository GIT_URL, as it is at GIT_REF.
set -eu
: "${GIT_REF:?give each run a branch, tag or commit}" "${DIRECTORY:?give each run a directory}"

HOME=$(mktemp -d)
export HOME GIT_TERMINAL_PROMPT=0
trap 'rm -rf "$HOME"' EXIT
git init --quiet "$HOME/checkout"
cd "$HOME/checkout"

# Git's own shell expands the password, which so stays out of the URL and of every argument.
# shellcheck disable=SC2016
helper='!answer() { printf "username=%s\npassword=%s\n" "$GIT_USERNAME" "$GIT_PASSWORD"; }; answer'
git -c credential.helper="$helper" fetch --quiet --depth 1 -- "$GIT_URL" "$GIT_REF"
git checkout --quiet --detach FETCH_HEAD
unset GIT_PASSWORD

cd "./$DIRECTORY"
"$CLI" init -input=false -no-color
"$CLI" plan -input=false -no-color
