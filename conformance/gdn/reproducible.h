// The gated delta net token by token on the host, in the order of docs/internals/reproducible.md.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/gdn/problem.h"

namespace lockstep::conformance {

// Of one head of one sequence, before they are rounded to their types.
struct ReproducibleGdn {
  ReproducibleGdn(const GdnInputs& inputs, int64_t sequence, int64_t head);

  std::vector<double> values;       // o or v_new: [length, d_v]
  std::vector<double> final_state;  // [d_k, d_v]
  std::vector<double> h;            // [chunks, d_k, d_v], for the scan.
  std::vector<std::vector<double>> checkpoints;
};

}  // namespace lockstep::conformance
