#!/usr/bin/env bash
# Usage: clang22.sh MENDER CLANG FLAG... -c SOURCE -o OUTPUT
#
# Compiles a code object with clang 22, in steps, and mends its faults between them. The awk
# program MENDER rewrites the assembly of gfx1250.
set -euo pipefail

mender=$1 clang=$2 flags=("${@:3:$#-6}") source=${*: -3:1} output=${*: -1}
target=(--target=amdgcn-amd-amdhsa) optimiser=(-nogpulib) linker=()
for i in "${!flags[@]}"; do
  case ${flags[i]} in
    --offload-arch=*) target+=("-mcpu=${flags[i]#*=}") ;;
    -mcode-object-version=*) target+=("${flags[i]}") ;;
    -O3 | -ffp-contract=* | -fno-slp-vectorize) optimiser+=("${flags[i]}") ;;
    -mllvm) optimiser+=("${flags[@]:i:2}") ;;
    -B) linker+=("${flags[@]:i:2}") ;;
  esac
done

# It assumes that the host may overwrite a constexpr object, and would read every layout from memory.
fold_constants() { sed 's/ externally_initialized constant / constant /'; }

# It may compute a uniform value on the vector unit, and then fails on a hint that asks for a scalar.
drop_scalar_hints() {
  sed -E -e '/call void asm sideeffect "", "s"/d' \
    -e 's/= call [^ ]+ asm sideeffect "", "=s,0"\(([^)]*)\).*/= freeze \1/'
}

# It does not keep transcendentals away from a WMMA's registers.
pad_wmmas() { sed '/^\s*v_wmma/a .rept 8\nv_nop\n.endr'; }

# It counts a global load to LDS among the LDS reads, so its waits for earlier ones are too lax.
drain_lds_reads() { sed '/^\s*global_load_lds/i s_waitcnt lgkmcnt(0)'; }

mend() { if [[ ${target[*]} == *gfx1250* ]]; then awk -f "$mender"; else cat; fi; }

"$clang" "${flags[@]}" -S -emit-llvm -Xclang -disable-llvm-passes "$source" -o - |
  fold_constants | drop_scalar_hints |
  "$clang" "${target[@]}" "${optimiser[@]}" -mllvm -amdgpu-internalize-symbols -S -x ir - -o - |
  pad_wmmas | drain_lds_reads | mend |
  "$clang" "${target[@]}" "${linker[@]}" -x assembler - -o "$output"
