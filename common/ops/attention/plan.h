// Chooses the kernel, the split and the grid of an attention call.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "common/ops/attention/call.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/grid.h"

namespace lockstep {

struct AttentionPlan {
  const AttentionKernel* kernel = nullptr;  // Null if there is nothing to do.
  int parts = 1;
  BalancedSplit balance;  // In place of `parts`, and without its pointers.
  int64_t workspace_bytes = 0;
  bool tiles_numbered_through = false;
  AttentionGrid grid;
  int64_t workgroups = 0;
};

struct AttentionChip {
  AttentionCosts costs;
  int compute_units = 0;
};

// Whether `kernel` computes the call correctly.
bool Serves(const AttentionKernel& kernel, const AttentionCall& call);

// The plan expected to finish first. If it chooses the split, that takes at most
// `workspace_bytes`.
absl::StatusOr<AttentionPlan> PlanAttention(std::span<const AttentionKernel> kernels,
                                            const AttentionCall& call, const AttentionChip& chip,
                                            int64_t workspace_bytes);

}  // namespace lockstep
