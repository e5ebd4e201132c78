// Reproducible GEMM on the host, as docs/internals/reproducible.md defines it. It shares no code
// with the kernels.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep::conformance {

// The rows of A, or the columns of B.
struct ScaledRows {
  static constexpr int kScaleDepth = 32;

  int64_t count = 0;
  int64_t depth = 0;
  std::vector<double> values;
  std::vector<double> scales;  // For each kScaleDepth values of a row.
  bool scales_whole_blocks = false;
};

struct ReproducibleProduct {
  std::vector<double> values;  // Row-major, before the outer scales and the bias.
  int64_t exact_sums = 0;      // How many took the exact path.
};

ReproducibleProduct ReproducibleSums(const ScaledRows& a, const ScaledRows& b);

}  // namespace lockstep::conformance
