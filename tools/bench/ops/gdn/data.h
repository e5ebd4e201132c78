// The operands of either entry point of the gated delta net, and the check of its results.
#pragma once

#include "absl/status/statusor.h"
#include "conformance/support/operands.h"
#include "tools/bench/job/job.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

// With these, the state neither explodes nor is forgotten within a chunk.
conformance::GdnInputs RandomGdn(const GdnProblem& problem);

// `rounding` is how the scan narrows to bf16.
absl::StatusOr<CheckReport> CheckGdn(const conformance::GdnInputs& inputs,
                                     const conformance::Views& at, const CheckOptions& options,
                                     Rounding rounding = Rounding::kNearest);

// Uploads the operands, and gives the job its check. In the whole operator, a stage that ran in
// part leaves later ones with nothing to work on, so that job also gets a stand-in.
void StageGdn(const GdnProblem& problem, Job& job);

}  // namespace lockstep::bench
