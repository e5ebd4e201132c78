// The operands of a GEMM problem, and the check of its result against float64.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/gemm/operands.h"
#include "tools/bench/job/output_check.h"
#include "tools/bench/job/problem.h"

namespace lockstep::bench {

// How an implementation rounds, beyond summing in f32.
struct GemmRounding {
  Rounding rounding = Rounding::kNearest;
  // Where k is cut, if the parts are rounded to the output type and then added in it.
  std::vector<int64_t> cuts;
  // Whether a workgroup's tile may start at any row, and at any multiple of 8 columns.
  bool has_free_tiles = false;
};

struct GemmData {
  explicit GemmData(const GemmProblem& problem);

  absl::StatusOr<CheckReport> Check(const Output& c, const GemmRounding& rounding,
                                    const CheckOptions& options) const;

  // As a call stores them.
  conformance::StoredGemm Stored() const;

  GemmProblem problem;
  // The weights of all groups lie side by side, this many columns apart.
  int64_t group_columns;
  conformance::GemmInputs inputs;
};

}  // namespace lockstep::bench
