// The problems that a described kernel can be given, and their operands in its layouts.
#pragma once

#include "absl/status/status.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/problem.h"
#include "tools/bench/peers/prebuilt/description.h"

namespace lockstep::bench {

// kUnimplemented if the problem is of another kind, or has an option that the format cannot pass.
absl::Status CheckKindOf(const PrebuiltKernel& kernel, const Problem& problem);

// For a problem that passes: uploads the operands, and gives the job its check.
void StageOperands(const PrebuiltKernel& kernel, const Problem& problem, Job& job);

}  // namespace lockstep::bench
