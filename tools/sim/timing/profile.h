// Two views of where one workgroup's cycles went.
#pragma once

#include <span>
#include <string>

#include "tools/sim/dispatch.h"
#include "tools/sim/timing/chip.h"

namespace lockstep::sim {

// A summary by cause, then the instructions that ran with the cycles that each took.
std::string FormatProfile(const Dispatch& dispatch, const Sample& sample, const ChipTiming& timing,
                          std::span<const IssueEvent> events);

// A track for each wave and each matrix unit, in Chrome's JSON trace format, which Perfetto opens.
// It holds the first 200,000 steps.
std::string FormatTimeline(const Dispatch& dispatch, const Sample& sample, const ChipTiming& timing,
                           std::span<const IssueEvent> events);

}  // namespace lockstep::sim
