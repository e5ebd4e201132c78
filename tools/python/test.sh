#!/usr/bin/env bash
# Usage: tools/python/test.sh [PYTEST_ARGUMENT...]
#
# Builds the wheel, installs it outside the checkout, and tests it with PyTorch and a real model.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=tools/build/install.sh
source tools/build/install.sh
# torch.compile and a test of the structs' layout need a compiler.
need_debian_packages g++:g++
need_conda_environment torch-1 pytest python=3.11 'pytorch=2.13.0=cpu_generic*' transformers=5.17.0 \
  numpy=2 pytest hatchling pip
python=$LOCKSTEP_CACHE/torch-1/bin/python

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# With this, the wheel's own build finds the checkout's outputs.
tools/bazel build //c:liblockstep_sim.so
"$python" -m pip install --quiet --root-user-action=ignore --no-index --no-build-isolation \
  --target "$scratch/site" .
# The compiled graphs have no vector code, so Inductor need not probe the compiler for it.
PYTHONPATH=$scratch/site TORCHINDUCTOR_CACHE_DIR=$scratch/inductor TORCHINDUCTOR_VEC_ISA_OK=1 CXX=g++ \
  "$python" -P -m pytest -q -p no:cacheprovider tools/python/tests "$@"
