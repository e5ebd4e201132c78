#!/usr/bin/env bash
# Compiles the Triton peers. Installs the pinned packages on first use.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=${here%/tools/triton}
# shellcheck source=tools/build/install.sh
source "$root/tools/build/install.sh"

python=$(need_part ci)/bin/python
site=$(need_wheels triton "$python" "$here/requirements.txt" --no-deps)
path=$root:$site
if [[ " $* " == *" --sweep "* ]]; then
  path+=:$(need_wheels sweep "$python" "$here/sweep_requirements.txt" --no-deps)
fi

export TRITON_CACHE_DIR=${TRITON_CACHE_DIR:-$site/cache}
# This is the default, which Triton warns that it will change.
export TRITON_DEFAULT_FP_FUSION=1
PYTHONPATH=$path PYTHONPYCACHEPREFIX=$site/bytecode exec "$python" -s -P -m tools.triton.main "$@"
