// Thread traces of a real gfx950, as rocprofv3 writes them for its viewer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/sim/isa/instruction.h"

namespace lockstep::bench {

inline constexpr int64_t kMaxThreadTraceFileBytes = 16 << 20;
inline constexpr int64_t kMaxThreadTraceSteps = 1 << 24;

struct TracedStep {
  uint32_t instruction;
  int64_t ready;  // The cycle at which the wave had reached it.
  int64_t issued;
};

using TracedWave = std::vector<TracedStep>;       // Never empty.
using TracedWorkgroup = std::vector<TracedWave>;  // In the order of their SIMDs.
using TracedUnit = std::vector<TracedWorkgroup>;  // In the order of their starts.

struct ThreadTrace {
  std::vector<sim::Instruction> program;  // Those that ran have an opcode.
  std::vector<TracedUnit> units;
};

// Reads code.json and the waves' se*.json. A trace does not say which waves form a workgroup, so
// those that start together are taken to.
absl::StatusOr<ThreadTrace> ReadThreadTrace(const std::string& directory);

}  // namespace lockstep::bench
