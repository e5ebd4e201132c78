#pragma once

#include <cstdint>

#include "tools/sim/isa/opcode.h"
#include "tools/sim/lanes.h"

namespace lockstep::sim {

enum class BarrierScope : uint8_t { kWorkgroup, kCluster };

// Follows the waves of a workgroup. OnInstruction announces each instruction, and the other calls
// describe the one that was announced last.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void OnInstruction(const Wave& wave, const Instruction& instruction) = 0;
  virtual void OnGlobalAccess(uint64_t /*address*/, uint32_t /*bytes*/, bool /*is_write*/) {}
  // Each lane that is set in `lanes` accesses `bytes` bytes at its address.
  virtual void OnLdsAccess(const Lanes& /*addresses*/, uint64_t /*lanes*/, uint32_t /*bytes*/,
                           bool /*is_write*/) {}
  virtual void OnWait(Queue /*queue*/, uint32_t /*remaining*/) {}
  virtual void OnBarrierSignal(BarrierScope /*scope*/) {}
  virtual void OnBarrierWait(BarrierScope /*scope*/) {}
};

}  // namespace lockstep::sim
