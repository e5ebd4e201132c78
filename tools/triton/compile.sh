#!/usr/bin/env bash
# Compiles the Triton peers. Installs the pinned packages on first use.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=${here%/tools/triton}
# shellcheck source=tools/build/install.sh
source "$root/tools/build/install.sh"

python=$(need_part ci)/bin/python
site=$(need_wheels triton "$python" "$here/requirements.txt" --no-deps)

export TRITON_CACHE_DIR=${TRITON_CACHE_DIR:-$site/cache}
PYTHONPATH=$root:$site PYTHONPYCACHEPREFIX=$site/bytecode exec "$python" -s -P -m tools.triton.main "$@"
