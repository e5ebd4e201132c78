#!/usr/bin/env bash
# Compiles the Triton peers. Installs the pinned packages on first use. See docs/triton.md.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=${here%/tools/triton}
# shellcheck source=tools/build/install.sh
source "$root/tools/build/install.sh"

environment=$LOCKSTEP_CACHE/triton-$(sha256sum <"$here/requirements.txt" | cut -c1-8)

have_environment() { [[ -x $environment/bin/python && ! -e $environment.incomplete ]]; }

install_environment() {
  have_environment && return
  say "Installing Triton and fla-core (1.1 GB) into $environment"
  touch "$environment.incomplete"
  python3 -m venv --clear "$environment" || die "python3 could not create $environment."
  "$environment/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile \
    --only-binary=:all: --requirement "$here/requirements.txt" ||
    die "pip could not install $here/requirements.txt. Triton needs Python 3.11 to 3.15."
  rm "$environment.incomplete"
}

if ! have_environment; then
  python3 -c 'import ensurepip' 2>/dev/null ||
    need_debian_packages python3-venv:/usr/share/doc/python3-venv
  with_install_lock install_environment
fi

export TRITON_CACHE_DIR=${TRITON_CACHE_DIR:-$environment/cache}
PYTHONPATH=$root PYTHONPYCACHEPREFIX=$environment/bytecode \
  exec "$environment/bin/python" -P -m tools.triton.main "$@"
