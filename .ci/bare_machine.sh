#!/usr/bin/env bash
# Usage: .ci/bare_machine.sh [COMMAND...]
#
# Clones Lockstep in a new chroot that has only bash, git, and Python with pip, and there runs the
# README's report, or COMMAND, as an ordinary user. Prints how long that took.
# Making the chroot needs root and debootstrap. DEBOOTSTRAP_SUITE, _MIRROR and _COMPONENTS choose the
# distribution: by default bookworm, the oldest Debian whose Python will do.
set -euo pipefail

self=$(readlink -f "${BASH_SOURCE[0]}")
cd "${self%/*}/.."
# shellcheck source=tools/build/install.sh
source tools/build/install.sh
# shellcheck source=.ci/snapshot.sh
source .ci/snapshot.sh

[[ ${1:-} != -* ]] || { sed -n '2,7s/^# \?//p' "$self" && [[ $1 == --help ]] && exit || exit 2; }
((EUID == 0)) || die "Making a chroot needs root."
have debootstrap || die "Making a chroot needs the package debootstrap."
(($#)) || set -- sh -c 'tools/bazel run //conformance:report && test -s conformance-report/report.html'

# /tmp is often too small, or allows no devices.
root=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
say "Making a chroot in $root"
debootstrap --variant=minbase --components="${DEBOOTSTRAP_COMPONENTS:-main}" --include=ca-certificates,git,python3-pip \
  "${DEBOOTSTRAP_SUITE:-bookworm}" "$root" ${DEBOOTSTRAP_MIRROR:+"$DEBOOTSTRAP_MIRROR"} >"$root/debootstrap.log" ||
  die "debootstrap failed: $(tail "$root/debootstrap.log")"

# It reaches the package servers as this machine does.
for file in /etc/{hosts,resolv.conf,pip.conf,ssl/certs/ca-certificates.crt}; do
  [[ ! -e $file ]] || cp --dereference --remove-destination "$file" "$root$file"
done
environment=(HOME=/home/user USER=user PATH=/usr/bin:/bin)
for name in {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY PIP_{CERT,INDEX_URL} SSL_CERT_FILE LOCKSTEP_CONDA_CHANNEL; do
  [[ -z ${!name:-} ]] || environment+=("$name=${!name}")
done

chroot "$root" /usr/sbin/useradd --create-home --uid 1000 user
snapshot "$root/lockstep.git" >/dev/null
chown -R 1000 "$root/lockstep.git"
for program in cc gcc g++ clang ld make java bazel conda mamba micromamba sudo; do
  [[ ! -e $root/usr/bin/$program && ! -L $root/usr/bin/$program ]] || die "The chroot should have no $program."
done

# The namespaces take the mounts and Bazel's server with them when the command ends.
start=$SECONDS
# shellcheck disable=SC2016
unshare --mount --pid --fork --kill-child sh -ec 'mount -t proc proc "$0/proc"; mount -t tmpfs tmpfs "$0/dev/shm"; "$@"' "$root" \
  chroot --userspec=user:user "$root" env -i "${environment[@]}" \
  bash -ec 'cd; git clone --quiet /lockstep.git lockstep; cd lockstep; "$@"' bash "$@" || {
  tail "$root"/home/user/.cache/lockstep/*.log >&2 || true
  die "It failed in the chroot: $*"
}
seconds=$((SECONDS - start))

strays=$(cd "$root" && find . \( -path ./lockstep.git -o -path ./home/user/lockstep -o -path ./home/user/.cache/lockstep \
  -o -path ./tmp/hsperfdata_user \) -prune -o -uid 1000 ! -type d -newer lockstep.git -print)
[[ -z $strays ]] || die "These were written outside the checkout and the cache:" "$strays"
say "From the clone to the end: $((seconds / 60)) min $((seconds % 60)) s on $(nproc) cores. The cache takes $(du -sh "$root/home/user/.cache" | cut -f1)."
