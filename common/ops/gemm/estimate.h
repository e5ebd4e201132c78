// A rough estimate of a GEMM's time in nanoseconds, without its launch. It only ranks choices.
#pragma once

#include <cstdint>

#include "common/gemm.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

class GemmEstimate {
 public:
  GemmEstimate(const GemmArgs& args, int compute_units);

  double Time(const GemmKernel& kernel, int parts, const StreamShape& shape) const;
  // No kernel is faster with that many parts.
  double LeastTime(const GemmCosts& costs, int parts) const;

 private:
  // The work of the busiest compute unit.
  struct Share {
    double rounds;  // Of workgroups.
    double steps;   // Of each.
    double rows;    // Of a tile, on average.
  };

  double Tiled(const GemmKernel& kernel, const Share& share) const;
  double Streaming(const GemmKernel& kernel, const StreamShape& shape, const Share& share) const;
  double MultiplyCycles(const GemmKernel& kernel) const;
  double Reducing(const GemmCosts& costs, int parts) const;

  bool is_grouped_;
  bool has_step_scales_;
  double units_;
  int64_t steps_;
  int a_bytes_;  // Of one row's step.
  int b_bytes_;
  double rows_;
  double products_;  // Whose weights are read.
  double results_;
  double read_bytes_;
};

}  // namespace lockstep
