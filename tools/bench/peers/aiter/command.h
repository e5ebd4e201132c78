#pragma once

#include "tools/base/command.h"

namespace lockstep::bench {

// `lockstep peers`: runs AITER's kernels in full on small problems and checks every output.
base::Command PeersCommand();

}  // namespace lockstep::bench
