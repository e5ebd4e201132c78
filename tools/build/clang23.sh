#!/usr/bin/env bash
# Usage: clang23.sh MENDER CLANG FLAG... -c SOURCE -o OUTPUT
#
# Compiles a code object by way of assembly, which the awk program MENDER rewrites.
set -euo pipefail

mender=$1 clang=$2 flags=("${@:3:$#-6}") source=${*: -3:1} output=${*: -1}
assembler=(--target=amdgcn-amd-amdhsa)
for i in "${!flags[@]}"; do
  case ${flags[i]} in
    --offload-arch=*) assembler+=("-mcpu=${flags[i]#*=}") ;;
    -mcode-object-version=*) assembler+=("${flags[i]}") ;;
    -B) assembler+=("${flags[@]:i:2}") ;;
  esac
done

"$clang" "${flags[@]}" -S "$source" -o - | awk -f "$mender" |
  "$clang" "${assembler[@]}" -x assembler - -o "$output"
