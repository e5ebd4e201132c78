#!/usr/bin/env bash
# Usage: .ci/consumer.sh [--whole]
#
# Tries examples/consumer as its user would: away from this checkout, with Lockstep from a git URL,
# plain Bazel and the system's compiler. It compiles all of gfx950's host code, but of its kernels
# only the tile copy, unless --whole is given.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=tools/build/install.sh
source tools/build/install.sh
tools/bazel --version
need_bazel_environment
# Left to itself Bazel looks for GCC, which nothing else here needs.
need_debian_packages g++:g++ git:git

prefix=$LOCKSTEP_CACHE/bazel-$BAZEL_VERSION
scratch=$(mktemp -d)
bazel() {
  JAVA_HOME=$prefix/lib/jvm "$prefix/bin/bazel-real" --output_user_root="$prefix/share/bazel" \
    --output_base="$scratch/output" "$@"
}
trap 'cd "$scratch/consumer" && bazel shutdown; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

mkdir "$scratch/consumer"
find examples/consumer -maxdepth 1 -type f -exec cp -t "$scratch/consumer" {} +

# The files as they are now, committed or not.
snapshot() { git --git-dir="$scratch/lockstep.git" -c user.name=CI -c user.email=ci@invalid "$@"; }
snapshot init --quiet --bare --initial-branch=main
snapshot --work-tree=. add --all
snapshot --work-tree=. commit --quiet --no-verify --no-gpg-sign --message=Snapshot
from_git="remote = \"file://$scratch/lockstep.git\", commit = \"$(snapshot rev-parse HEAD)\""

cd "$scratch/consumer"
sed -i -e 's|^local_repository(|load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")\ngit_repository(|' \
  -e 's|^local_path_override(|git_override(|' -e "s|path = \"../..\"|$from_git|" WORKSPACE MODULE.bazel

# check_real_runtime BAZEL_OPTION...
check_real_runtime() {
  local dependencies libraries output status=0
  dependencies=$(bazel cquery "$@" 'deps(//:gemm)')
  [[ $dependencies == *//gfx950:gemm_code* ]] || die "The example should depend on gfx950's kernels."
  ! grep -E '//(gfx942|gfx1250|tools/sim|conformance)|lockstep_llvm' <<<"$dependencies" ||
    die "The example must depend on none of these."
  bazel build "$@" //:copy //:column_sums
  libraries=$(readelf --dynamic bazel-bin/copy)
  [[ $libraries == *libamdhip64* && $libraries != *LLVM* ]] || die "The example links: $libraries"
  # Without a gfx950, the right result is a clean refusal.
  output=$(bazel-bin/copy 2>&1) || status=$?
  say "With the real runtime: $output"
  [[ $status == 0 || ($status == 1 && $output == *"needs a gfx950"*) ]] || die "Its status was $status."
}

check_real_runtime
bazel build @lockstep//common:{attention,gdn,gemm}_dispatch
# The simulator builds in a fraction of the time if it is not optimised.
programs=(copy column_sums)
[[ ${1:-} != --whole ]] || programs+=(gemm)
for program in "${programs[@]}"; do
  bazel run --config=simulator '--per_file_copt=tools/sim/@-O0' "//:$program"
done

# Bazel's registry may be out of reach, so a local one stands in. It has the repositories that the
# WORKSPACE has just used, and empty modules for those that Bazel names but does not need here.
registry=$scratch/registry external=$scratch/output/external
install=$(bazel info install_base)
while read -r name version; do
  module=$registry/modules/$name/$version
  mkdir -p "$module/source"
  repository='' needs=''
  case $name in
    rules_cc) repository=$external/rules_cc ;;
    abseil-cpp) repository=$external/com_google_absl needs="bazel_dep(name = 'rules_cc', version = '0.0.17')" ;;
    platforms) repository=$install/platforms needs="use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')" ;;
  esac
  [[ -z $repository ]] || cp -rL "$repository/." "$module/source"
  printf '%s\n' "module(name = '$name', version = '$version')" "$needs" |
    tee "$module/MODULE.bazel" >"$module/source/MODULE.bazel"
  echo "{\"type\": \"local_path\", \"path\": \"$module/source\"}" >"$module/source.json"
done < <(sed -n 's/^bazel_dep(name = "\([^"]*\)", version = "\([^"]*\)".*/\1 \2/p' \
  "$install/embedded_tools/MODULE.bazel" "$external/lockstep/MODULE.bazel" MODULE.bazel \
  - <<<'bazel_dep(name = "platforms", version = "0.0.7")') # Bazel's own request, which no file shows.
echo '{}' >"$registry/bazel_registry.json"

modules=(--config=modules --registry="file://$registry")
check_real_runtime "${modules[@]}"
bazel build --nobuild "${modules[@]}" --config=simulator //:gemm
