#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/sim/dispatch.h"
#include "tools/sim/timing/operation.h"
#include "tools/sim/timing/survey.h"
#include "tools/sim/timing/trace.h"

namespace lockstep::sim {

// A workgroup that ran in full. It stands for those whose paths are nearest to its own.
struct Specimen {
  Trace trace;
  // As a survey sees it. There a branch on a computed value, such as a softmax's rare rescaling,
  // always goes the same way, so only surveyed paths may be compared.
  Path path;
  double l2_hit_share = 0;  // Of the reads that miss L1, over all that it stands for.
};

// All that the model learns of a launch by running parts of it.
struct Sample {
  const Device* device = nullptr;
  uint64_t workgroups = 0;
  int occupancy = 0;
  int cluster_size = 1;
  std::vector<Operation> operations;
  std::vector<Specimen> specimens;
  Census census;
  std::vector<size_t> specimen_of;  // By cohort.
  double allocated_bytes = 0;       // The allocations that are read, together.
  std::vector<const char*> doubts;  // What could not be learnt.

  [[nodiscard]] const Specimen& Longest() const {
    return *std::ranges::max_element(specimens, {},
                                     [](const Specimen& each) { return each.trace.Work(); });
  }
};

// Runs the first, the last and the longest workgroup, and a few that are typical of the rest, in
// full and with all checks. It only surveys the others, which write nothing. With `undoes_writes`
// it leaves memory as it was, for a launch that is yet to run in full.
absl::StatusOr<Sample> TakeSample(const Dispatch& dispatch, const Switches& switches,
                                  bool undoes_writes);

}  // namespace lockstep::sim
