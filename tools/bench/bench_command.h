#pragma once

#include "tools/cli/command.h"

namespace lockstep::bench {

// `lockstep bench`: the library's kernels beside the fastest peer and the limit.
cli::Command BenchCommand();

}  // namespace lockstep::bench
