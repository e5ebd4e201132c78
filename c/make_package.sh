#!/usr/bin/env bash
# Usage: make_package.sh TARBALL CONFIG CONFIG_VERSION HEADER LIBRARY LICENSE
set -euo pipefail

tarball=$1 config=$2 config_version=$3 header=$4 library=$5 license=$6
number=$(sed -n 's/^#define LOCKSTEP_VERSION //p' "$header")
version=$((number / 1000000)).$((number / 1000 % 1000)).$((number % 1000))

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/lockstep
install -D -m 644 -t "$root/include" "$header"
install -D -m 755 -t "$root/lib" "$library"
ln -s "${library##*/}" "$root/lib/liblockstep.so"
install -D -m 644 -t "$root/lib/cmake/lockstep" "$config" "$config_version"
sed -i "s/@VERSION@/$version/" "$root/lib/cmake/lockstep/${config_version##*/}"
install -D -m 644 -t "$root/share/doc/lockstep" "$license"
tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=go=rX -C "$stage" -c lockstep |
  gzip -n >"$tarball"
