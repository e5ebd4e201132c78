// Chooses a GEMM's kernel, its tiles and its split of k, by an estimate of their time.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "common/gemm.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// Whether `kernel` computes these valid arguments correctly.
bool Serves(const GemmKernel& kernel, const GemmArgs& args);

// The most rows of tiles of that height that the call can have, in all its products.
int64_t MostTileRows(const GemmArgs& args, int height);

struct GemmChoice {
  const GemmKernel* kernel = nullptr;
  int parts = 1;      // Of k, among workgroups.
  StreamShape shape;  // Of a tiled kernel too.
  int64_t workgroups = 0;
  // If not 0, a first launch copies the scales to the workspace, behind the sums of the parts.
  int64_t tiled_scale_bytes = 0;
};

// What is expected to finish first on a chip with that many compute units. If it chooses the split,
// that takes at most `workspace_bytes`. A lone kernel gets tiled scales wherever it may.
absl::StatusOr<GemmChoice> SelectGemmKernel(std::span<const GemmKernel> kernels,
                                            const GemmArgs& given, int compute_units,
                                            int64_t workspace_bytes = INT64_MAX);

}  // namespace lockstep
