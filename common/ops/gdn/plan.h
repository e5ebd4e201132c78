// Which kernels serve a valid call of the gated delta net, and how they share its workspace.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/gdn.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/reproducible_config.h"
#include "common/runtime/module.h"

namespace lockstep {

struct GdnTables {
  gdn::Chip chip;
  std::span<const gdn::ScanKernel> scan;
  std::span<const gdn::ChunkKernel> chunks;
};

// The scan's kernel that is expected to finish first. `value_slice` is that of the arguments.
const gdn::ScanKernel& SelectGdnScanKernel(const GdnTables& tables, const GdnBatch& batch,
                                           int64_t value_slice, int compute_units);

// Likewise, among kernels that run token by token. They must have a `value_slice` that is not 0.
const reproducible::GdnKernel& SelectGdnTokenKernel(
    std::span<const reproducible::GdnKernel> kernels, const GdnBatch& batch, int64_t value_slice,
    int compute_units);

struct GdnPlan {
  // In the order in which they run.
  enum class Stage : uint8_t { kAlign, kFactors, kMaps, kChain, kOutputs, kTokens };
  struct Step {
    Stage stage;
    Launch launch;
    gdn::Grid grid;
    int slice = 0;
  };

  // The step that does the bulk of the work, or null if there is none.
  const Step* Main() const;

  std::vector<Step> steps;
  int longest_decode = -1;
  int segment_tokens = 0;  // 0 if no sequence is split.
  int cuts = 0;
  bool chains_by_sequence = false;

  // Where the parts of the workspace start. q, k and v are there only if they need aligning.
  static constexpr int64_t kAbsent = -1;
  int64_t q = kAbsent;
  int64_t k = kAbsent;
  int64_t v = kAbsent;
  int64_t factors = 0;
  int64_t scales = 0;
  int64_t cut_records = 0;
  int64_t workspace_bytes = 0;
};

// Unless the arguments ask for a split, there is one only if `may_split`.
GdnPlan PlanGdn(const GdnTables& tables, const GdnArgs& args, int compute_units, bool may_split);

}  // namespace lockstep
