// Small problems on which to run AITER's kernels in full.
#pragma once

#include <vector>

#include "tools/bench/job/problem.h"
#include "tools/bench/peers/aiter/file.h"

namespace lockstep::bench {

struct Trial {
  Problem problem;
  int splits = 1;
};

// Several workgroups, several passes of the main loop, and ragged edges where the kernel allows
// them. Empty for a kernel whose launch is not described.
std::vector<Trial> TrialsFor(const AiterFile& file);

}  // namespace lockstep::bench
