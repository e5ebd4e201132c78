// Quick passes over many workgroups, which run only what steers a kernel and forms its addresses.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/sim/dispatch.h"
#include "tools/sim/timing/recorder.h"

namespace lockstep::sim {

struct SurveyedWork {
  uint64_t workgroup;
  double work;  // As Trace::Work.
};

// The length of every workgroup, or in a large launch of an even selection, in rising order of
// their numbers. Empty if they cannot be told without computing.
std::vector<SurveyedWork> SurveyWork(const Dispatch& dispatch, std::span<const Role> roles,
                                     const Trace& longest);

struct Reuse {
  double l2_hit_share = 0;     // Of the reads that miss L1.
  bool is_whole = true;        // False if a workgroup could not be followed without computing.
  double allocated_bytes = 0;  // The allocations that are read, together.
};

// Replays the reads of the first workgroups of one XCD, side by side, through its L2.
Reuse SurveyReuse(const Dispatch& dispatch, std::span<const Role> roles, const Trace& longest);

}  // namespace lockstep::sim
