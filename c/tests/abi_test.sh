#!/usr/bin/env bash
# Holds the header to all that has been released, and the library to the header.
# At a release, raise LOCKSTEP_VERSION, and then: c/tests/abi_test.sh --list > c/tests/released.txt
set -euo pipefail

header=c/lockstep_c.h library=c/liblockstep.so.1

# A line for each function, typedef, constant and field. A struct without a size tag cannot grow.
declarations() {
  grep -v -e '^#' -e '^extern "C" {$' -e '^}$' "$header" | tr '\n' ' ' |
    sed -E 's#/\*([^*]|\*+[^*/])*\*+/##g; s/ +/ /g; s/([;{]) /\1\n/g' |
    awk '
      { sub(/^ /, "") }
      /^typedef struct/ { name = $3; count = 0; tagged = 0; next }
      /^}/ { if (!tagged) print name " has " count " fields"; name = ""; next }
      name { tagged += /struct_size/; print name "[" count++ "] " $0; next }
      / = / { sub(/ ?};/, ""); gsub(/, /, "\n") }
      $0 != "" && !/^enum/'
}

version=$(grep '^#define LOCKSTEP_VERSION ' "$header")
[[ ${1:-} != --list ]] || { echo "$version" && declarations && exit; }

failed=0
# refuse WHAT LINES
refuse() { [[ -z $2 ]] || { printf '%s:\n%s\n' "$1" "$2" && failed=1; }; }

refuse "Released, but changed or gone" "$(grep -vxFf <(declarations) <(tail -n +2 c/tests/released.txt))"
refuse "released.txt is not of this version" "$(head -n 1 c/tests/released.txt | grep -vxF "$version")"
# With padding, a new field could lie within the size of an older struct.
refuse "Fields that are not whole words" "$(declarations | grep -E '^\w+\[' |
  grep -vE '\] (u?int64_t|double|lockstep_\w+|.*\*) \w+;|char \w+\[(32|128)\]')"

refuse "Declared (<) or exported (>) but not both" "$(diff \
  <(declarations | grep -oE 'lockstep_\w+\(' | tr -d '(' | sort) \
  <(llvm-nm --dynamic --defined-only --format=just-symbols "$library" | sort))"
for each in "$library" c/liblockstep_sim.so c/liblockstep_simulated.so; do
  linkage=$(llvm-readelf --dynamic --version-info "$each")
  refuse "$each has thread-local data that dlopen may find no room for" "$(grep STATIC_TLS <<<"$linkage")"
  # Another compiler brings its own libraries.
  [[ -n $LOCKSTEP_PINNED_COMPILER ]] || [[ $each == "$library" ]] || continue
  refuse "$each needs more than the C library" "$(grep -E 'NEEDED|RPATH|RUNPATH' <<<"$linkage" |
    grep -vE '\[(libc|libm|libdl|libpthread|librt|ld-linux-x86-64)\.so')"
  [[ -z $LOCKSTEP_PINNED_COMPILER ]] ||
    refuse "$each needs a glibc after 2.28" "$(grep -oE 'GLIBC_2\.[0-9]+' <<<"$linkage" | awk -F. '$2 > 28')"
done
refuse "Over the budget of 30 MB" "$(find -L "$library" -size +30000000c)"
echo "The library has $(stat -L -c %s "$library") bytes."
exit "$failed"
