# shellcheck shell=bash
# Installs parts of the pinned environment, environment.lock, into the user's cache. Scripts source
# this file, and Bazel's repository rules reach it through environment.bzl.
#
# A part's prefix is named after its lines in the lock, and has a file ".complete" once it is whole.
# Finished downloads outlive an interruption, and concurrent installs take turns.

LOCKSTEP_CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/lockstep"
BUILD_SCRIPTS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

say() { printf 'lockstep: %s\n' "$@" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# with_install_lock COMMAND...: runs the command alone, and keeps its output off stdout.
with_install_lock() {
  # The packages write their own path into scripts and lists of flags, unquoted.
  [[ $LOCKSTEP_CACHE == /* && $LOCKSTEP_CACHE != *[[:space:]]* ]] ||
    die "The cache, $LOCKSTEP_CACHE, needs an absolute path without spaces. Set XDG_CACHE_HOME to one."
  mkdir -p "$LOCKSTEP_CACHE" 2>/dev/null && [[ -w $LOCKSTEP_CACHE ]] ||
    die "Cannot write to $LOCKSTEP_CACHE. Set XDG_CACHE_HOME to a writable directory."
  {
    if ! flock --nonblock 9; then
      say "Waiting for another install to finish."
      flock 9
    fi
    "$@" >&2 </dev/null
  } 9>"$LOCKSTEP_CACHE/install.lock"
}

# attempt WHAT PROGRESS COMMAND...: runs an installer into the log, and the function PROGRESS every
# ten seconds meanwhile. A failure ends the script with one line.
attempt() {
  local log=$LOCKSTEP_CACHE/install.log parent=$BASHPID ticker ticks=0 status=0 cause="Could not install $1."
  {
    while sleep 1 && kill -0 "$parent" 2>/dev/null; do
      ((++ticks % 10)) || "$2"
    done
  } 9>&- &
  ticker=$!
  "${@:3}" &>"$log" || status=$?
  kill "$ticker" && wait "$ticker" 2>/dev/null || true
  ((status)) || return 0
  if grep -qiE 'no space left|quota exceeded' "$log"; then
    cause="There is no room in $LOCKSTEP_CACHE: free some, or set XDG_CACHE_HOME."
  elif grep -qiE 'certificate.verify|ssl certificate|peer certificate' "$log"; then
    cause="The package server's certificate is not trusted: set SSL_CERT_FILE and PIP_CERT to your site's."
  elif grep -qiE 'resolve host|resolve proxy|name resolution|dns error|connect(ion)? ?(error|failed|refused|timed)|(not|n.t|failed to) connect|failed to establish|unreachable' "$log"; then
    cause="Cannot reach the package server: check the network, proxy or mirror."
  fi
  die "$cause Running this again resumes. Details are in $log"
}

# locked_packages PART: prints the path in the channel, the SHA-256 and the MD5 of each.
locked_packages() { sed -n "s/^$1 //p" "$BUILD_SCRIPTS/environment.lock"; }

# prefix_of PART
prefix_of() { echo "$LOCKSTEP_CACHE/$1-$(locked_packages "$1" | sha256sum | cut -c1-8)"; }

# channel_of CLIENT: prints the URL of conda-forge, or of the mirror that the client is set to use.
channel_of() {
  {
    "$1" config list mirrored_channels | sed -n '/ conda-forge:$/{n;s|.* \(.*[^/]\)/*$|\1/linux-64|p}'
    "$1" info
    CONDA_CHANNELS=conda-forge "$1" info
  } 2>/dev/null | sed -nE '\#^[a-z]+://|/conda-forge/#s#^(.* )?([a-z]+://.*)/linux-64$#\2#p' |
    sed -E -n '1{s#/t/\*+/#/#;p}'
}

# install_with_client CLIENT PART PREFIX
install_with_client() {
  local channel=${LOCKSTEP_CONDA_CHANNEL:-$(channel_of "$1")} list=$3.txt home=$LOCKSTEP_CACHE/client path sha256 md5
  {
    echo @EXPLICIT
    locked_packages "$2" | while read -r path sha256 md5; do
      # conda before 24, and the mamba that was built on it, can check only an MD5.
      if [[ $1 == *micromamba ]]; then echo "${channel%/}/$path#$sha256"; else echo "${channel%/}/$path#$md5"; fi
    done
  } >"$list"
  # A client writes to its home, so it gets one in our cache, with links to the user's settings.
  mkdir -p "$home/.conda"
  for path in .condarc .conda/.condarc .mambarc .netrc .config .continuum .mamba; do
    [[ ! -e $HOME/$path ]] || ln -sfn "$HOME/$path" "$home/$path"
  done
  HOME=$home XDG_CACHE_HOME=$home XDG_DATA_HOME=$home CONDA_PKGS_DIRS=$LOCKSTEP_CACHE/packages \
    "$1" create --yes --prefix "$3" --file "$list" && rm "$list"
}

# pip_install DIRECTORY PYTHON REQUIREMENTS PIP_OPTION...
pip_install() {
  [[ ! -e $1/.complete ]] || return 0
  rm -rf "$1" "$LOCKSTEP_CACHE/pip"
  mkdir "$LOCKSTEP_CACHE/pip"
  TMPDIR=$LOCKSTEP_CACHE/pip PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 "$2" -m pip install --no-cache-dir --no-compile \
    --disable-pip-version-check --retries=1 --only-binary=:all: --target "$1" --requirement "${@:3}" &&
    touch "$1/.complete"
}

# install_with_pip PYTHON PART PREFIX: py-rattler is a conda client that pip can install.
install_with_pip() {
  local requirements=$BUILD_SCRIPTS/rattler_requirements.txt site
  site=$LOCKSTEP_CACHE/rattler-$(sha256sum <"$requirements" | cut -c1-8)
  pip_install "$site" "$1" "$requirements" || return
  locked_packages "$2" | PYTHONPATH=$site "$1" -B "$BUILD_SCRIPTS/rattler_install.py" "$3" "$LOCKSTEP_CACHE/packages"
}

# Sets `installer` to one of the two functions above, and its first argument.
choose_installer() {
  local program
  for program in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    have "$program" && installer=(install_with_client "$program") && return
  done
  for program in python3 python3.{14..10} python; do
    "$program" -c 'import sys, pip; sys.exit(sys.version_info < (3, 10))' 2>/dev/null &&
      installer=(install_with_pip "$program") && return
  done
  die "Installing the build tools needs Python 3.10 or later with pip, or else micromamba, mamba or conda."
}

# find_in_packages EXPRESSION...: the expression sees files and unpacked packages, but not their
# contents. Clients differ in how deep they keep them.
find_in_packages() {
  find "$LOCKSTEP_CACHE/packages" \( -type f -o -exec test -d {}/info \; -prune \) "$@" 2>/dev/null || true
}

# Of `part`, which the caller sets.
count_packages() {
  local packages arrived
  packages=$(locked_packages "$part" | sed -E 's#.*/(.*)\.(conda|tar\.bz2) .*#\1#')
  arrived=$(find_in_packages -printf '%f\n' | sort -u | grep -cxFf <(echo "$packages")) || true
  say "  $arrived of $(wc -l <<<"$packages") packages are here."
}

# install_part PART PREFIX
install_part() {
  [[ ! -e $2/.complete ]] || return 0
  local part=$1 installer glibc
  [[ -n $(locked_packages "$1") ]] || die "environment.lock has no part named $1."
  glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || true
  [[ $OSTYPE == linux* && $HOSTTYPE == x86_64 && $glibc =~ \ 2\.([0-9]+) && ${BASH_REMATCH[1]} -ge 28 ]] ||
    die "Lockstep builds on x86-64 Linux with glibc 2.28 or later, and this is $MACHTYPE with ${glibc:-no glibc}."
  choose_installer
  say "Installing the pinned $1 packages into $2"
  rm -rf "$2"
  attempt "the $1 packages" count_packages "${installer[@]}" "$1" "$2"
  find_in_packages \( -name '*.conda' -o -name '*.tar.bz2' \) -exec rm -f {} +
  touch "$2/.complete"
}

# need_part PART: prints the part's prefix, after installing it if need be.
need_part() {
  local prefix
  prefix=$(prefix_of "$1")
  [[ -e $prefix/.complete ]] || with_install_lock install_part "$1" "$prefix" || exit
  echo "$prefix"
}

show_pip_progress() { say "  $(tail -n 1 "$LOCKSTEP_CACHE/install.log")"; }

# need_wheels NAME PYTHON REQUIREMENTS PIP_OPTION...: prints a directory for PYTHONPATH, after
# installing those wheels there if need be.
need_wheels() {
  local site
  site=$LOCKSTEP_CACHE/$1-$(sha256sum - "$3" <<<"$2" | cut -c1-64 | sha256sum | cut -c1-8)
  if [[ ! -e $site/.complete ]]; then
    say "Installing the pinned $1 wheels into $site"
    with_install_lock attempt "the $1 wheels" show_pip_progress pip_install "$site" "${@:2}" || exit
  fi
  echo "$site"
}
