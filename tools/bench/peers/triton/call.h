// A problem as the launchers of tools/triton/packages are told of it.
#pragma once

#include <optional>
#include <string>

#include "common/runtime/arch.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

// One line of JSON with the fields of tools/triton/calls.py, by which a manifest's plans are also
// found. Empty if the problem has an option for which there is no field.
std::optional<std::string> TritonCall(const Problem& problem, Arch arch);

// A short batch of the same kind. It keeps the heads, for which the kernels are compiled.
GdnProblem TritonStandIn(GdnProblem problem);

}  // namespace lockstep::bench
