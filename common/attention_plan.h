// Chooses the kernel, the split and the grid of an attention call.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "common/attention_call.h"
#include "common/attention_config.h"
#include "common/attention_grid.h"

namespace lockstep {

struct AttentionPlan {
  const AttentionKernel* kernel = nullptr;  // Null if there is nothing to do.
  int parts = 1;
  int64_t workspace_bytes = 0;
  bool tiles_numbered_through = false;
  AttentionGrid grid;
};

// Whether `kernel` computes the call correctly.
bool Serves(const AttentionKernel& kernel, const AttentionCall& call);

// The plan expected to finish first on a chip with that many compute units. If it chooses the
// split, that takes at most `workspace_bytes`.
absl::StatusOr<AttentionPlan> PlanAttention(std::span<const AttentionKernel> kernels,
                                            const AttentionCall& call, int compute_units,
                                            int64_t workspace_bytes);

}  // namespace lockstep
