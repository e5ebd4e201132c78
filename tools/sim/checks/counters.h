#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tools/sim/isa/instruction.h"
#include "tools/sim/isa/opcode.h"

namespace lockstep::sim {

// Each queue numbers its instructions from 1.
using Tickets = std::array<uint32_t, kQueues>;

inline constexpr uint32_t kMaxTicket = (1U << 24) - 1;

// The instruction with which a program waits for a queue.
const char* WaitName(Arch arch, Queue queue);

// One wave's memory instructions in flight. Their data moves when they issue, but they stay pending
// until a wait covers them, so a missing wait shows however the hardware's timing might fall.
class Counters {
 public:
  Counters(Arch arch, int vector_registers);

  // Returns the instruction's ticket.
  uint32_t Issue(Queue queue);

  // Retires what is certain to be done once at most `remaining` instructions are in flight.
  void Wait(Queue queue, uint32_t remaining);

  [[nodiscard]] const Tickets& Issued() const { return issued_; }
  [[nodiscard]] const Tickets& Retired() const { return retired_; }

  // `first` is the operand's first register, after indexing.
  void MarkPending(const Instruction& load, const Operand& operand, int first);
  void CheckUse(const Instruction& user, const Operand& operand, int first) const {
    const Load* load = &loads_[IndexOf(operand, first)];
    for (int i = 0; i < operand.count; ++i) {
      if (load[i].ticket > retired_[load[i].queue]) [[unlikely]] {
        CheckPending(user, operand, first + i);
      }
    }
  }

 private:
  struct Load {
    uint32_t ticket = 0;
    uint32_t queue = 0;
    const Instruction* instruction = nullptr;
  };

  static int IndexOf(const Operand& operand, int number) {
    return operand.IsVector() ? kScalarRegisters + number : number;
  }
  void CheckPending(const Instruction& user, const Operand& operand, int number) const;

  Arch arch_;
  Tickets issued_ = {};
  Tickets retired_ = {};
  std::vector<Load> loads_;  // The last one into each scalar register, then each vector register.
};

}  // namespace lockstep::sim
