# shellcheck shell=bash
# Installs missing tools. Sourced by tools/bazel and tools/lint.
#
# An install leaves a ".incomplete" file until it has finished, so an interrupted one is repeated,
# and holds a lock, so concurrent ones take turns.

LOCKSTEP_CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/lockstep"

say() { printf 'lockstep: %s\n' "$@" >&2; }

die() {
  say "$@"
  exit 1
}

# with_install_lock COMMAND...: runs the command alone, and keeps its output off stdout.
with_install_lock() {
  mkdir -p "$LOCKSTEP_CACHE" || die "Cannot create $LOCKSTEP_CACHE. Set XDG_CACHE_HOME to a writable directory."
  {
    if ! flock --nonblock 9; then
      say "Waiting for another install to finish."
      flock 9
    fi
    "$@" >&2 9>&- </dev/null
  } 9>"$LOCKSTEP_CACHE/install.lock"
}

# have PROGRAM_OR_PATH
have() {
  if [[ $1 == /* ]]; then [[ -e $1 ]]; else command -v "$1" >/dev/null; fi
}

# Sets `missing` to the packages, of PACKAGE:PROGRAM_OR_PATH..., that are not installed.
find_missing_packages() {
  local entry
  missing=()
  for entry in "$@"; do
    if [[ -e $LOCKSTEP_CACHE/${entry%%:*}.incomplete ]] || ! have "${entry#*:}"; then
      missing+=("${entry%%:*}")
    fi
  done
}

install_debian_packages() {
  local missing package as_root=(env DEBIAN_FRONTEND=noninteractive)
  find_missing_packages "$@"
  ((${#missing[@]})) || return 0
  have apt-get || die "These Debian 12 packages are missing, and there is no apt-get: ${missing[*]}" \
    "Install their equivalents, or work in a Debian 12 container. See docs/building.md."
  local advice="Run as root: apt-get update && apt-get install ${missing[*]}"
  if [[ $(id -u) != 0 ]]; then
    have sudo || die "Packages are missing, and installing them needs root." "$advice"
    as_root=(sudo "${as_root[@]}")
  fi
  local apt=("${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=600)

  say "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" true || die "Packages are missing, and sudo did not give root." "$advice"
  for package in "${missing[@]}"; do
    if [[ -e $LOCKSTEP_CACHE/$package.incomplete ]]; then
      "${as_root[@]}" dpkg --configure -a || true
    fi
    touch "$LOCKSTEP_CACHE/$package.incomplete"
  done
  "${apt[@]}" update || say "apt-get update failed; using the package lists that are here."
  local status=0
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" || status=$?
  for package in "${missing[@]}"; do rm -f "$LOCKSTEP_CACHE/$package.incomplete"; done
  ((status == 0)) || die "apt-get could not install: ${missing[*]}" \
    "Debian 12 has them all, with its security updates enabled. See docs/building.md."
}

# need_debian_packages PACKAGE:PROGRAM_OR_PATH...
need_debian_packages() {
  local missing
  find_missing_packages "$@"
  ((${#missing[@]} == 0)) || with_install_lock install_debian_packages "$@"
}

# have_conda_environment NAME PROGRAM
have_conda_environment() {
  [[ -x $LOCKSTEP_CACHE/$1/bin/$2 && ! -e $LOCKSTEP_CACHE/$1.incomplete ]]
}

install_conda_environment() {
  have_conda_environment "$1" "$2" && return
  local prefix="$LOCKSTEP_CACHE/$1" packages=("${@:3}") client
  for client in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" none; do
    [[ $client != none ]] || die "Missing: ${packages[*]}. They come from conda-forge, and no client for it is here." \
      "Install micromamba, mamba or conda and run this again, or use your own tools: see docs/building.md."
    have "$client" && break
  done
  say "Installing from conda-forge into $prefix: ${packages[*]}"
  touch "$prefix.incomplete"
  rm -rf "$prefix"
  "$client" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" ||
    die "$client could not install: ${packages[*]}. Run this again to retry."
  rm "$prefix.incomplete"
}

# need_conda_environment NAME PROGRAM PACKAGE=VERSION...: provides $LOCKSTEP_CACHE/NAME/bin/PROGRAM.
need_conda_environment() {
  have_conda_environment "$1" "$2" || with_install_lock install_conda_environment "$@"
}

BAZEL_VERSION=$(<"${BASH_SOURCE[0]%/*}/../../.bazelversion")

need_bazel_environment() {
  need_conda_environment "bazel-$BAZEL_VERSION" bazel-real "bazel=$BAZEL_VERSION" buildifier=8.5.1
}
