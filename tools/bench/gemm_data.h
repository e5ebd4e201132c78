// The operands of a GEMM problem, and the check of its result against float64.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/arch.h"
#include "tools/bench/job_memory.h"
#include "tools/bench/output_check.h"
#include "tools/bench/problem.h"
#include "tools/bench/random_matrix.h"

namespace lockstep::bench {

struct GemmFormat {
  Element operand = Element::kBf16;
  Element scale = Element::kF32Scale;
  int64_t scale_depth = 0;   // Elements of k that share a scale; 0 without scales.
  int64_t b_scale_rows = 1;  // Rows of B that share a scale.
};

GemmFormat FormatOf(const GemmProblem& problem, Arch arch);

// How an implementation rounds, beyond summing in f32.
struct GemmRounding {
  Rounding rounding = Rounding::kNearest;
  // Where k is cut, if the parts are rounded to the output type and then added in it.
  std::vector<int64_t> cuts;
};

struct GemmData {
  GemmData(const GemmProblem& problem, Arch arch);

  absl::StatusOr<CheckReport> Check(const Output& c, const GemmRounding& rounding,
                                    const CheckOptions& options) const;

  GemmProblem problem;
  GemmFormat format;
  RandomMatrix a;        // [m, k]
  RandomMatrix b;        // [n, k]
  RandomMatrix a_scale;  // [m, k / scale_depth]
  RandomMatrix b_scale;  // [n / b_scale_rows, k / scale_depth]
};

}  // namespace lockstep::bench
