#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/isa/instruction.h"
#include "tools/sim/waivers.h"

namespace lockstep::sim {

// The spacing that software must leave between dependent instructions, where the hardware has no
// interlock. It follows the path that a wave really takes, so it sees across branches.
// docs/internals/simulator.md lists the main rules.
class Hazards {
 public:
  Hazards(Arch arch, int vector_registers, std::span<const ShortSpacing> waived);

  // Each instruction is checked, then recorded, then passed.
  void Check(const Instruction& instruction, const SlotOffsets& offsets) const;
  void Record(const Instruction& instruction, const SlotOffsets& offsets);
  void Pass(const Instruction& instruction);

 private:
  struct Event {
    int64_t time = INT32_MIN;
    const Instruction* instruction = nullptr;
  };
  struct VectorHistory {
    Event write;
    int written_tuple = 0;  // Its first register.
    Event late_read;        // By an instruction that goes on reading after it has issued.
    int late_read_states = 0;
  };

  [[nodiscard]] bool IsRecent(const Event& event) const;
  void Require(const Instruction& user, const Event& event, int states, const char* file,
               int number) const;
  void CheckVector(const Instruction& user, const Operand& operand, int first) const;
  void CheckScalar(const Instruction& user, const Operand& operand) const;
  void CheckImplicit(const Instruction& user) const;
  void RecordLateRead(const Instruction& reader, const Operand& operand, int first);

  Arch arch_;
  std::span<const ShortSpacing> waived_;
  int64_t now_ = 0;  // In wait states.
  std::vector<VectorHistory> vectors_;
  std::array<Event, kScalarRegisters> scalar_writes_;
};

}  // namespace lockstep::sim
