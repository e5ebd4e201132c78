#!/usr/bin/env bash
# Usage: tools/measure.sh [DIRECTORY] [OPTION...]
#
# Runs the conformance report and the benchmark on this machine's AMD GPU. The results go to
# DIRECTORY, by default conformance-report/measured. The options are those of `lockstep bench`.
set -euo pipefail

self=$(readlink -f "${BASH_SOURCE[0]}")
root=${self%/tools/measure.sh}
# shellcheck source=tools/build/install.sh
source "$root/tools/build/install.sh"

out=$root/conformance-report/measured
case ${1:--} in
  -h | --help) sed -n '2,5s/^# \?//p' "$self" && exit ;;
  -*) ;;
  *) out=$1 && shift ;;
esac

# The build takes minutes, so what can be known beforehand is checked first.
[[ -e /dev/kfd ]] || die "No AMD GPU was found: there is no /dev/kfd." \
  "In a container, pass --device /dev/kfd --device /dev/dri."
[[ -r /dev/kfd && -w /dev/kfd ]] || die "This user may not open /dev/kfd. Join its group, usually render."
rocm=${ROCM_PATH:-/opt/rocm}
[[ -e $rocm/include/hip/hip_runtime_api.h ]] ||
  die "There are no HIP headers in $rocm. Install ROCm 6 or later, or set ROCM_PATH."
[[ $rocm == /usr || -e $rocm/lib/libamdhip64.so || -e $rocm/lib64/libamdhip64.so ]] ||
  die "There is no libamdhip64.so in $rocm/lib. Install ROCm's HIP runtime, or set ROCM_PATH."
mkdir -p "$out"
[[ -w $out ]] || die "Cannot write to $out."

(cd "$root" && tools/bazel build --config=gpu //conformance:report //tools/cli:lockstep)
bench=("$root/bazel-bin/tools/cli/lockstep" bench "$@")
"${bench[@]}" --list >/dev/null

# A failed case costs neither the report nor the benchmark. `bazel run` records the commit.
status=0
out=$(readlink -f "$out")
(cd "$root" && tools/bazel run --config=gpu //conformance:report -- --out "$out") || status=$?
"${bench[@]}" --json "$out/bench.json" || status=$?
say "The results are in $out."
exit "$status"
