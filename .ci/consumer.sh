#!/usr/bin/env bash
# Usage: .ci/consumer.sh [--whole | --full]
#
# Tries examples/consumer as its user would: away from this checkout, with Lockstep from a git URL,
# plain Bazel, and the machine's compiler if it has one. It compiles gfx950's host code, but of its
# kernels only the tile copy. --whole compiles them all, and runs the programs on the simulator.
# --full adds Bazel 8 and 9, whose C++ rules are stand-ins unless BAZEL_REGISTRY is a registry's URL.
set -euo pipefail

self=$(readlink -f "${BASH_SOURCE[0]}")
cd "${self%/*}/.."
# shellcheck source=tools/build/install.sh
source tools/build/install.sh
# shellcheck source=.ci/local_registry.sh
source .ci/local_registry.sh
# shellcheck source=.ci/snapshot.sh
source .ci/snapshot.sh

extent=$*
[[ $extent =~ ^(--whole|--full)?$ ]] || { sed -n '2,7s/^# \?//p' "$self" && [[ $1 == --help ]] && exit || exit 2; }
tools=$(need_part build)
bazel7=$(need_part bazel)
prefix=$bazel7
scratch=$(mktemp -d)
# That of `prefix`.
bazel() {
  JAVA_HOME=$bazel7/lib/jvm "$prefix/bin/bazel-real" --output_user_root="$prefix/share/bazel" \
    --output_base="$scratch/output-${prefix##*/}" "$@"
}
trap 'cd "$scratch/consumer" && bazel shutdown; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

mkdir "$scratch/consumer"
find examples/consumer -maxdepth 1 -type f -exec cp -t "$scratch/consumer" {} +
commit=$(snapshot "$scratch/lockstep.git")
cd "$scratch/consumer"
sed -i -e 's|^local_repository(|load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")\ngit_repository(|' \
  -e 's|^local_path_override(|git_override(|' \
  -e "s|path = \"../..\"|remote = \"file://$scratch/lockstep.git\", commit = \"$commit\"|" WORKSPACE MODULE.bazel
compiler=()
[[ -n ${CC:-} ]] || have g++ || compiler=(--extra_toolchains=@lockstep//tools/build:host_toolchain)

# check_dependencies BAZEL_OPTION...
check_dependencies() {
  local dependencies
  dependencies=$(bazel cquery "$@" 'deps(//:gemm)')
  [[ $dependencies == *//gfx950:gemm_*code* ]] || die "The example should depend on gfx950's kernels."
  ! grep -E '//(gfx942|gfx1250|tools/sim|conformance)|lockstep_llvm' <<<"$dependencies" ||
    die "The example must depend on none of these."
}

# check_real_runtime BAZEL_OPTION...
check_real_runtime() {
  local libraries output status=0
  check_dependencies "${compiler[@]}" "$@"
  bazel build "${compiler[@]}" "$@" //:copy //:column_sums
  libraries=$("$tools/bin/llvm-readelf" --dynamic bazel-bin/copy)
  [[ $libraries == *libamdhip64* && $libraries != *LLVM* ]] || die "The example links: $libraries"
  # Without a gfx950, the right result is a clean refusal.
  output=$(bazel-bin/copy 2>&1) || status=$?
  say "With the real runtime: $output"
  [[ $status == 0 || ($status == 1 && $output == *"needs a gfx950"*) ]] || die "Its status was $status."
}

# check_with_stand_ins BAZEL_OPTION...
check_with_stand_ins() {
  check_dependencies "$@"
  bazel build "$@" //:column_sums_code_hsaco @lockstep//gfx950:tile_copy_code_hsaco
  bazel build --nobuild --config=simulator "$@" //:gemm @lockstep//conformance:report @lockstep//tools/cli:lockstep
  bazel query "$@" @lockstep//... >/dev/null
}

say "Bazel 7 with a WORKSPACE"
check_real_runtime
bazel build "${compiler[@]}" --output_groups=compilation_outputs \
  @lockstep//common/ops/{attention,gdn,gemm}:dispatch @lockstep//gfx950:{attention,gdn,gemm}_entry_points
for program in ${extent:+copy column_sums gemm}; do
  # The simulator builds in a fraction of the time if it is not optimised.
  bazel run "${compiler[@]}" --config=simulator '--per_file_copt=tools/sim/@-O0' "//:$program"
done
bazel query @nlohmann_json//:json >/dev/null
repositories=$(bazel info output_base)/external

say "Bazel 7 with modules"
write_registry "$scratch/registry" "$(bazel info install_base)" "$repositories" "$repositories/rules_cc"
modules=(--config=modules --lockfile_mode=off --check_direct_dependencies=off)
check_real_runtime "${modules[@]}" --registry="${BAZEL_REGISTRY:-file://$scratch/registry}"
bazel build --nobuild "${compiler[@]}" "${modules[@]}" --registry="${BAZEL_REGISTRY:-file://$scratch/registry}" --config=simulator //:gemm
[[ $extent == --full ]] || exit 0

write_stand_ins "$scratch/rules"
for version in 8 9; do
  bazel shutdown
  prefix=$scratch/bazel$version
  part=$(need_part "bazel$version")
  cp -a "$part" "$prefix"
  ln -s "$bazel7/lib" "$prefix/lib"

  say "Bazel $version with modules"
  if [[ -n ${BAZEL_REGISTRY:-} ]]; then
    check_real_runtime "${modules[@]}" --registry="$BAZEL_REGISTRY"
    continue
  fi
  write_registry "$prefix/registry" "$prefix"/share/bazel/install/*/ "$repositories" "$scratch/rules"
  check_with_stand_ins "${modules[@]}" --registry="file://$prefix/registry" --incompatible_autoload_externally=
  ((version == 8)) || continue

  say "Bazel 8 with a WORKSPACE"
  check_with_stand_ins --enable_workspace --incompatible_autoload_externally= \
    --override_repository={bazel_features,bazel_skylib,com_google_protobuf,rules_{cc,java,license,python,shell}}="$scratch/rules"
done
