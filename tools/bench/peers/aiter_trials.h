// Small problems on which to run AITER's kernels in full.
#pragma once

#include <string_view>
#include <vector>

#include "tools/bench/peers/aiter_file.h"
#include "tools/bench/problem.h"

namespace lockstep::bench {

// The short name of one of the sixteen kernels that stand for the rest; otherwise empty.
std::string_view PickName(const AiterFile& file);
// How many there are for that chip.
int PickCount(Arch arch);

struct Trial {
  Problem problem;
  int splits = 1;
};

// Several workgroups, several passes of the main loop, and ragged edges where the kernel allows
// them. Empty for a kernel whose launch is not described.
std::vector<Trial> TrialsFor(const AiterFile& file);

}  // namespace lockstep::bench
