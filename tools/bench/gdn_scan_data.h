// The operands of a GDN scan, laid out as fla-core has them, and the check of its results.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/tensor.h"
#include "tools/bench/job_memory.h"
#include "tools/bench/output_check.h"
#include "tools/bench/problem.h"

namespace lockstep::bench {

struct GdnScanOutputs {
  Output h;            // [chunks * heads * d_k, d_v]
  Output v_new;        // [tokens * heads, d_v]
  Output final_state;  // [sequences * heads * d_k, d_v]
};

// A tall matrix that repeats its first rows.
struct RepeatingRows {
  static RepeatingRows Normals(std::string_view name, DataType type, int64_t rows, int64_t columns,
                               double deviation);

  void* Upload(JobMemory& memory) const;
  // A rectangle of the matrix.
  std::vector<double> Values(int64_t row, int64_t height, int64_t column, int64_t width) const;

  conformance::HostTensor pattern;
  int64_t rows = 0;
};

struct GdnScanData {
  explicit GdnScanData(const GdnScanProblem& problem);

  GdnScanOutputs PoisonedOutputs(JobMemory& memory) const;
  absl::StatusOr<CheckReport> Check(const GdnScanOutputs& outputs,
                                    const CheckOptions& options) const;

  GdnScanProblem problem;
  std::vector<int32_t> first_tokens;  // Of each sequence, and then the total.
  std::vector<int32_t> first_chunks;  // Likewise.
  RepeatingRows k;                    // [tokens, key_heads * d_k]
  RepeatingRows w;                    // [tokens, heads * d_k]
  RepeatingRows u;                    // [tokens, heads * d_v]
  RepeatingRows g;                    // [tokens, heads], base 2, summed within each chunk.
  RepeatingRows initial_state;        // As the final state.
};

}  // namespace lockstep::bench
