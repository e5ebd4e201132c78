#!/usr/bin/env bash
# Usage: python/test.sh [--full] [PYTEST_ARGUMENT...]
#
# Builds the wheel, audits it, installs it outside the checkout, and tests it with PyTorch and a real
# model. --full adds the heavy tests, among them those in vLLM. It also tries the wheel on the oldest
# and the newest Python, on glibc 2.28, and from a git URL, which compiles every kernel again.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=tools/build/install.sh
source "$root/tools/build/install.sh"
# shellcheck source=.ci/snapshot.sh
source "$root/.ci/snapshot.sh"
full=false engines=
[[ ${1:-} != --full ]] || { full=true && shift; }

# What ships is built with the pinned tools.
unset CC LOCKSTEP_LLVM_CONFIG
tools=$(need_part build)
torch=$(need_part torch)/bin/python
tests=$root/python/tests
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PYTHONNOUSERSITE=1 PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1

# install_auditwheel DIRECTORY
install_auditwheel() {
  [[ ! -e $1/.complete ]] || return 0
  rm -rf "$1"
  "$torch" -m pip install --require-hashes --only-binary=:all: --target "$1" \
    --requirement "$root/python/audit_requirements.txt" && touch "$1/.complete"
}

# audit WHEEL
audit() {
  local site verdict
  site=$LOCKSTEP_CACHE/auditwheel-$(sha256sum <"$root/python/audit_requirements.txt" | cut -c1-8)
  [[ -e $site/.complete ]] || with_install_lock install_auditwheel "$site"
  verdict=$(PYTHONPATH=$site "$torch" -m auditwheel show "$1" | tr '\n' ' ')
  [[ $verdict =~ consistent\ with\ the\ following\ platform\ tag:\ \"manylinux_2_([0-9]+)_x86_64 &&
    ${BASH_REMATCH[1]} -le 28 ]] || die "auditwheel says: $verdict"
}

# run_tests SITE PYTHON PYTEST_ARGUMENT...
run_tests() {
  # The compiled graphs have no vector code, so Inductor need not probe the compiler for it.
  PYTHONPATH=$scratch/$1${engines:+:$engines} TORCHINDUCTOR_CACHE_DIR=$scratch/inductor \
    TORCHINDUCTOR_VEC_ISA_OK=1 CXX=$tools/bin/clang++-23 "$2" -m pytest -q -p no:cacheprovider "${@:3}"
}

cd "$root"
# With this, the wheel's own build finds the checkout's outputs.
tools/bazel build //c:liblockstep_sim.so //c:libidle_runtime.so
cd "$scratch"
"$torch" -m pip wheel --no-index --no-build-isolation --wheel-dir dist "$root"
audit dist/*.whl
"$torch" -m pip install --no-index --target wheel dist/*.whl
run_tests wheel "$torch" "$tests" "$@"
$full || exit 0

say "The heavy tests:"
site=$(need_wheels engines "$torch" "$root/python/engine_requirements.txt" --no-deps)
engines=$site run_tests wheel "$torch" "$tests" --heavy -m heavy

oldest=$(need_part python_oldest)/bin/python
newest=$(need_part python_newest)/bin/python
for python in "$oldest" "$newest"; do
  say "With $("$python" --version) and NumPy:"
  rm -rf wheel
  "$python" -m pip install --no-index --target wheel dist/*.whl
  run_tests wheel "$python" "$tests"/test_{package,simulator}.py
done

say "On glibc 2.28:"
glibc=$tools/x86_64-conda-linux-gnu/sysroot/lib64
printf '#!/usr/bin/env bash\nexec %q --inhibit-cache --library-path %q %q "$@"\n' \
  "$glibc/ld-2.28.so" "$glibc" "$oldest" >python_on_old_glibc
chmod +x python_on_old_glibc
[[ $(./python_on_old_glibc -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))') == "glibc 2.28" ]]
run_tests wheel ./python_on_old_glibc "$tests/test_simulator.py"

say "From a git URL, with the files as they are now, committed or not:"
(cd "$root" && snapshot "$scratch/lockstep.git") >/dev/null
"$oldest" -m pip install --target from_git "git+file://$scratch/lockstep.git"
run_tests from_git "$torch" "$tests/test_package.py"
