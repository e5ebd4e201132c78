#!/usr/bin/env bash
# Builds the example of docs/c.md against the tarball, outside the checkout, and runs it.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=tools/build/install.sh
source tools/build/install.sh
need_debian_packages cmake:cmake make:make gcc:gcc

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tools/bazel build //c:package //c:liblockstep_sim.so
simulator=$(readlink -f bazel-bin/c/liblockstep_sim.so)
tar -xf bazel-bin/c/lockstep-c.tar.gz -C "$scratch"

# save_block LANGUAGE FILE
save_block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" docs/c.md >"$scratch/$2"; }
save_block cmake CMakeLists.txt
save_block c gemm.c
cd "$scratch"
cmake -S . -B build -DCMAKE_PREFIX_PATH="$scratch/lockstep" \
  -DCMAKE_C_FLAGS="-std=c99 -Wall -Wextra -Wpedantic -Werror" >/dev/null
cmake --build build >/dev/null

for device in MI300X:gfx942 MI355X:gfx950 MI455X:gfx1250; do
  output=$(LOCKSTEP_SIM_DEVICES=${device%:*} LD_PRELOAD=$simulator build/gemm)
  [[ $output == "${device#*:}: 58 64 139 154" ]] || die "On the simulated ${device%:*}, the example said: $output"
done
# On the real runtime, the right result on most machines is a clean refusal.
output=$(build/gemm 2>&1) || true
[[ $output == *": 58 64 139 154" || $output == *"no AMD GPU was found"* || $output == *"Lockstep runs on"* ]] ||
  die "On the real runtime, the example said: $output"

sed -i 's/lockstep 1.0/lockstep 99/' CMakeLists.txt
! cmake build &>/dev/null || die "The package passed for version 99."
say "The C package works."
