// Replays traces on one compute unit, cycle by cycle.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tools/sim/timing/memory_path.h"
#include "tools/sim/timing/operation.h"
#include "tools/sim/timing/trace.h"

namespace lockstep::sim {

// What kept an instruction from issuing as soon as the one before it allowed.
enum class Stall : uint8_t {
  kNone,
  kMatrixUnit,
  kPort,
  kDependence,
  kMemoryWait,
  kLdsWait,
  kScalarWait,
  kBarrier,
  kMemoryQueue,
  kLdsQueue,
};
inline constexpr int kStalls = 10;

std::string_view StallName(Stall stall);

// One step of one wave: it stalls from `ready` to `issued`, and the next is ready at `passed`.
struct IssueEvent {
  int wave;
  int simd;
  uint32_t instruction;
  Stall stall;
  Cycle ready;
  Cycle issued;
  Cycle passed;
};

struct UnitTiming {
  Cycle cycles = 0;
  // The first SIMD's matrix unit, between the first and the last quarter of its work.
  double steady_matrix_busy = 0;
};

// Runs `copies` workgroups with that trace side by side. `events`, if not null, gets the steps of
// the first.
UnitTiming RunComputeUnit(Arch arch, std::span<const Operation> operations, const Trace& trace,
                          int copies, const MemoryShare& share, std::vector<IssueEvent>* events);

}  // namespace lockstep::sim
