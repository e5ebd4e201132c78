#pragma once

#include "tools/base/command.h"

namespace lockstep::bench {

// `lockstep triton`: runs Triton's kernels in full on small problems and checks every output.
base::Command TritonCommand();

}  // namespace lockstep::bench
