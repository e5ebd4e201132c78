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

// All that the model learns of a launch by running parts of it.
struct Sample {
  const Device* device = nullptr;
  uint64_t workgroups = 0;
  int occupancy = 0;
  int cluster_size = 1;
  std::vector<Operation> operations;
  std::vector<Trace> traces;  // In rising order of work.
  std::vector<SurveyedWork> work;
  Reuse reuse;

  [[nodiscard]] const Trace& Longest() const {
    return *std::ranges::max_element(traces, {}, &Trace::Work);
  }
};

// Runs the first and the last workgroup, and the shortest, the median and the longest where those
// differ, in full and with all checks. It only surveys the others, which write nothing.
absl::StatusOr<Sample> TakeSample(const Dispatch& dispatch, const Switches& switches);

}  // namespace lockstep::sim
