// Quick passes over many workgroups, which run only what steers a kernel and forms its addresses.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tools/sim/dispatch.h"
#include "tools/sim/timing/path.h"
#include "tools/sim/timing/recorder.h"

namespace lockstep::sim {

// The paths that a launch's workgroups take.
struct Census {
  struct Cohort {
    Path path;
    uint64_t example = 0;  // A workgroup that takes it.
    double workgroups = 0;
  };

  [[nodiscard]] size_t CohortOf(uint64_t workgroup) const {
    return cohort_of[workgroup * cohort_of.size() / workgroups];
  }

  uint64_t workgroups = 0;
  std::vector<Cohort> cohorts;
  std::vector<size_t> cohort_of;  // For each workgroup, or in a huge launch for runs of them.
};

// Both are empty if a path cannot be told without computing.
std::optional<Path> SurveyPath(const Dispatch& dispatch, std::span<const Role> roles,
                               uint64_t workgroup);
// It looks at `most` workgroups, and follows each for at least `least_instructions`.
std::optional<Census> TakeCensus(const Dispatch& dispatch, std::span<const Role> roles,
                                 uint64_t most, uint64_t least_instructions);

struct L2Reads {
  double lines = 0;
  double hits = 0;
};

struct Reuse {
  std::vector<L2Reads> reads;                // For each workgroup that was followed.
  std::map<uint64_t, uint64_t> allocations;  // That they read: address and size.
  bool is_whole = true;  // False if a workgroup could not be followed without computing.
};

// Replays the reads of those workgroups through one L2, `side_by_side` of them at a time. Each
// stops after `instruction_limit`.
Reuse SurveyReuse(const Dispatch& dispatch, std::span<const Role> roles,
                  const std::vector<uint64_t>& numbers, uint64_t side_by_side,
                  uint64_t instruction_limit);

}  // namespace lockstep::sim
