#pragma once

#include <cstdint>
#include <vector>

#include "tools/sim/observer.h"
#include "tools/sim/timing/cache.h"
#include "tools/sim/timing/trace.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {

// Whether an instruction has only ever handled values that come from matrix or wide LDS results.
// Those cannot steer a kernel or form its addresses, so a survey skips them. A comparison of
// such values keeps its last answer, or a branch on it would follow whatever lay in its register.
// kStream is a vector memory instruction that some wave has run more than once.
enum class Role : uint8_t {
  kNotSeen,
  kPayload,
  kFalseComparison,
  kTrueComparison,
  kControl,
  kStream
};

// Follows one workgroup and writes its trace.
class Recorder : public Observer {
 public:
  Recorder(const Dispatch& dispatch, const Switches& switches, uint64_t workgroup);

  void OnInstruction(const Wave& wave, const Instruction& instruction) override;
  void OnGlobalAccess(uint64_t address, uint32_t bytes, bool is_write) override;
  void OnLdsAccess(const Lanes& addresses, uint64_t lanes, uint32_t bytes, bool is_write) override;
  void OnWait(Queue queue, uint32_t remaining) override;
  void OnBarrierSignal(BarrierScope scope) override;
  void OnBarrierWait(BarrierScope scope) override;

  Trace TakeTrace();
  // By instruction.
  [[nodiscard]] const std::vector<Role>& Roles() const { return roles_; }

 private:
  struct Register {
    uint32_t written_by = 0;  // One more than the index of the step, if that was an ALU's.
    bool is_payload = false;
  };

  // Returns whether the instruction handles payload.
  bool Follow(const Wave& wave, const Instruction& instruction);
  void NoteAnswer(const Wave& wave);
  void FinishStep();

  const Dispatch& dispatch_;
  Switches switches_;
  Trace trace_;
  std::vector<Role> roles_;
  std::vector<std::vector<Register>> registers_;  // By wave.
  std::vector<std::vector<bool>> has_run_;        // By wave and instruction.
  Cache l1_;
  Cache scalar_cache_;

  Step* step_ = nullptr;
  Unit unit_ = Unit::kControl;
  int sharers_ = 1;                // The workgroups that a multicast serves.
  std::vector<uint64_t> sectors_;  // The 64-byte parts of memory that the step touches.
  uint32_t requested_bytes_ = 0;
};

}  // namespace lockstep::sim
