// Remembers the choices of a chip's GEMM kernels, since one can take the host 20 us, and a model
// makes the same few calls in every layer.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "absl/status/statusor.h"
#include "common/gemm.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/plan.h"

namespace lockstep {

class GemmChoices {
 public:
  // All that a choice may depend on.
  using Key = std::array<int64_t, 49>;

  explicit GemmChoices(std::span<const GemmKernel> table) : table_(table) {}

  // As SelectGemmKernel. Only choices from the whole table are remembered. Any thread may call it.
  absl::StatusOr<GemmChoice> Select(std::span<const GemmKernel> kernels, const GemmArgs& args,
                                    int compute_units, int64_t workspace_bytes);

 private:
  std::span<const GemmKernel> table_;
  std::mutex mutex_;
  std::map<Key, GemmChoice> known_;
};

}  // namespace lockstep
