// Chooses how reproducible mode multiplies floats. No choice changes a result's bits.
#pragma once

#include <cstdint>
#include <vector>

#include "common/gemm.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/runtime/module.h"

namespace lockstep::reproducible::gemm {

struct Plan {
  Launch product;
  int tile_columns = 0;
  // If there is a workspace, this launch first slices the operands into it.
  Launch slicing;
  int64_t workspace_bytes = 0;
};

// A plan for each kernel that serves these valid arguments, whatever their split_k and workspace.
// The one that should finish first on so many compute units comes first.
std::vector<Plan> RankPlans(const ChipConfig& chip, const GemmArgs& args, int compute_units);

Params MakeParams(const GemmArgs& args, const Plan& plan);

}  // namespace lockstep::reproducible::gemm
