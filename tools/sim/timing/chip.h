// From a sample of workgroups to the time of the whole launch.
#pragma once

#include <optional>
#include <vector>

#include "tools/sim/timing/compute_unit.h"
#include "tools/sim/timing/sample.h"

namespace lockstep::sim {

struct ChipTiming {
  double cycles = 0;
  double launch_cycles = 0;  // Included.
  double megahertz = 0;
  WorkKind kind = WorkKind::kLight;
  double rounds = 0;  // Workgroups over the places that the chip has for them.

  double matrix_busy = 0;         // Of all matrix units, over the whole launch.
  double steady_matrix_busy = 0;  // In the middle half of the longest workgroup.
  double l2_hit_share = 0;
  double l2_bytes = 0;             // Read from L2 and written to it.
  double bytes_moved = 0;          // Between L2 and what lies beyond.
  double lds_conflict_cycles = 0;  // Of the longest workgroup.
};

// `megahertz` overrides the clock of the work's kind. `events`, if not null, gets the steps of the
// longest workgroup.
ChipTiming TimeChip(const Sample& sample, const MemoryTiming& memory,
                    std::optional<double> megahertz, std::vector<IssueEvent>* events);

}  // namespace lockstep::sim
