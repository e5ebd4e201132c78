#include "tools/sim/checks/counters.h"

#include <algorithm>

#include "tools/sim/fault.h"

namespace lockstep::sim {

const char* WaitName(Arch arch, Queue queue) {
  if (arch != Arch::kGfx1250) return queue == Queue::kVectorLoad ? "vmcnt" : "lgkmcnt";
  constexpr std::array<const char*, kQueues> kNames = {
      "", "loadcnt", "storecnt", "dscnt", "kmcnt", "asynccnt", "asynccnt", "tensorcnt"};
  return kNames.at(static_cast<size_t>(queue));
}

Counters::Counters(Arch arch, int vector_registers)
    : arch_(arch), loads_(kScalarRegisters + vector_registers) {}

uint32_t Counters::Issue(Queue queue) {
  const uint32_t ticket = ++issued_[static_cast<size_t>(queue)];
  if (ticket > kMaxTicket) Raise(Rule::kUnsupported, "over 2^24 memory instructions in one wave");
  // A full counter stalls issue. lgkmcnt has four bits, and the others six.
  Wait(queue, arch_ != Arch::kGfx1250 && queue == Queue::kLds ? 15 : 63);
  return ticket;
}

void Counters::Wait(Queue queue, uint32_t remaining) {
  const auto index = static_cast<size_t>(queue);
  if (remaining >= issued_[index] || (queue == Queue::kScalar && remaining != 0)) return;
  retired_[index] = std::max(retired_[index], issued_[index] - remaining);
}

void Counters::MarkPending(const Instruction& load, const Operand& operand, int first) {
  const auto queue = static_cast<uint32_t>(load.opcode->queue);
  std::fill_n(&loads_[IndexOf(operand, first)], operand.count,
              Load{.ticket = issued_[queue], .queue = queue, .instruction = &load});
}

void Counters::CheckPending(const Instruction& user, const Operand& operand, int number) const {
  const Load& load = loads_[IndexOf(operand, number)];
  const auto queue = static_cast<Queue>(load.queue);
  // gfx1250 counts vector loads in order, but may write their registers out of order.
  const bool writes_in_order =
      queue == Queue::kLds || (queue == Queue::kVectorLoad && arch_ != Arch::kGfx1250);
  if (!operand.is_read && user.opcode->queue == queue && writes_in_order) return;
  const uint32_t needed = queue == Queue::kScalar ? 0 : issued_[load.queue] - load.ticket;
  Raise(Rule::kMissingWait, operand.IsVector() ? "v" : "s", number, " is ",
        operand.is_read ? "read" : "overwritten", " while ", Describe(*load.instruction),
        " may still be loading it; that needs ", WaitName(arch_, queue), "(", needed, ")");
}

}  // namespace lockstep::sim
