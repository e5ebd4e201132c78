#pragma once

#include "tools/base/command.h"

namespace lockstep::bench {

// `lockstep bench`: the library's kernels beside the fastest peer and the limit.
base::Command BenchCommand();

}  // namespace lockstep::bench
