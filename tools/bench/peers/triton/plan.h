// Replays the launches that a package's own launcher made for a call.
#pragma once

#include <map>
#include <string>

#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/triton/manifest.h"

namespace lockstep::bench {

// The contender serves `problem`, which must be the plan's call, and the stand-in that its job
// names. `images` has the code object of each of the plan's kernels, by name.
Contender ContenderOf(const TritonPlan& plan, const std::map<std::string, std::string>& images,
                      const Problem& problem);

}  // namespace lockstep::bench
