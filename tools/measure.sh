#!/usr/bin/env bash
# Measures this machine's AMD GPU, and leaves an archive to send us. See --help.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=tools/build/install.sh
source "$root/tools/build/install.sh"

# The user's Python comes first, since ROCm may be one of its packages.
python=python3
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || python=$(need_part ci)/bin/python
# Not as tools.measure, since any installed package named `tools` would hide ours.
PYTHONPATH=$root/tools${PYTHONPATH:+:$PYTHONPATH} exec "$python" -B -m measure.main "$@"
