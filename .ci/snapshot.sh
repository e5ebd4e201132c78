# shellcheck shell=bash

# snapshot REPOSITORY: commits the checkout's files as they are now, committed or not, to a new bare
# repository, and prints the commit. Call it at the checkout's root.
snapshot() {
  local git=(git --git-dir="$1" -c user.name=CI -c user.email=ci@invalid)
  "${git[@]}" init --quiet --bare &&
    "${git[@]}" --work-tree=. add --all &&
    "${git[@]}" --work-tree=. commit --quiet --no-verify --no-gpg-sign --message=Snapshot &&
    "${git[@]}" rev-parse HEAD
}
