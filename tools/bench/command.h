#pragma once

#include "tools/base/command.h"

namespace lockstep::bench {

// `lockstep bench`: the library's kernels beside the fastest peer and the limit.
cli::Command BenchCommand();

}  // namespace lockstep::bench
