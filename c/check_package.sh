#!/usr/bin/env bash
# Builds the manual's C example against the tarball, outside the checkout, and runs it: on the
# simulator with glibc 2.28, and on the real runtime.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=tools/build/install.sh
source tools/build/install.sh

# What ships is built with the pinned tools.
unset CC LOCKSTEP_LLVM_CONFIG
tools=$(need_part build)
ci=$(need_part ci)
hip_headers=$(need_part hip_headers)
hip_runtime=$(need_part hip_runtime)
glibc=$tools/x86_64-conda-linux-gnu/sysroot/lib64
page=$(grep -lx '```cmake' docs/*.md) && [[ -f $page ]] || die "Exactly one page of docs/ should have a CMake example."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tools/bazel build //c:package //c:liblockstep_sim.so
simulator=$(readlink -f bazel-bin/c/liblockstep_sim.so)
tar -xf bazel-bin/c/lockstep-c.tar.gz -C "$scratch"

# save_block LANGUAGE FILE
save_block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$page" >"$scratch/$2"; }
save_block cmake CMakeLists.txt
save_block c gemm.c
cd "$scratch"

# The example looks for ROCm as it is installed.
export ROCM_PATH=$scratch/rocm PATH=$ci/bin:$PATH
mkdir "$ROCM_PATH"
ln -s "$hip_headers"/lib/python*.??/site-packages/triton/backends/amd/include "$hip_runtime/lib" "$ROCM_PATH"
cmake -S . -B build -G "Unix Makefiles" -DCMAKE_PREFIX_PATH="$scratch/lockstep" \
  -DCMAKE_C_COMPILER="$tools/bin/clang-23" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld \
  -DCMAKE_C_FLAGS="-std=c99 -Wall -Wextra -Wpedantic -Werror" >/dev/null
cmake --build build >/dev/null

on_old_glibc=("$glibc/ld-2.28.so" --inhibit-cache --library-path "$glibc")
for library in lockstep/lib/liblockstep.so "$simulator"; do
  needs=$("${on_old_glibc[@]}" --list "$library")
  ! grep -F '=>' <<<"$needs" | grep -vE '(libc|libm|libdl|libpthread|librt|ld-linux-x86-64)\.so\.[0-9] =>' ||
    die "$library needs more than glibc."
done
for device in MI300X:gfx942 MI355X:gfx950 MI455X:gfx1250; do
  output=$(LOCKSTEP_SIM_DEVICES=${device%:*} LD_PRELOAD=$simulator "${on_old_glibc[@]}" build/gemm)
  [[ $output == "${device#*:}: 58 64 139 154" ]] || die "On the simulated ${device%:*}, the example said: $output"
done
# On the real runtime, the right result on most machines is a clean refusal.
output=$(build/gemm 2>&1) || true
[[ $output == *": 58 64 139 154" || $output == *"no AMD GPU was found"* || $output == *"Lockstep runs on"* ]] ||
  die "On the real runtime, the example said: $output"

sed -i 's/lockstep 1.0/lockstep 99/' CMakeLists.txt
! cmake build &>/dev/null || die "The package passed for version 99."
say "The C package works."
