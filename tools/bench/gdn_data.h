// The operands of the whole gated delta rule, and the check of its results.
#pragma once

#include "absl/status/statusor.h"
#include "tools/bench/gdn_scan_data.h"
#include "tools/bench/job.h"
#include "tools/bench/job_memory.h"
#include "tools/bench/problem.h"

namespace lockstep::bench {

// In device memory, as [token, head, channel] and [sequence, head, d_k, d_v].
struct GdnOperands {
  const void* q = nullptr;
  const void* k = nullptr;
  const void* v = nullptr;
  const void* g = nullptr;  // Each token's natural log.
  const void* beta = nullptr;
  const void* initial_state = nullptr;
  Output o;
  Output final_state;
};

// Puts the operands on the device, and gives the job its check. A stage that ran in part leaves
// later ones with nothing to work on, so the job also gets a stand-in, which has `value_slice`.
GdnOperands StageGdn(const GdnProblem& problem, int64_t value_slice, Job& job);

}  // namespace lockstep::bench
