#include "tools/sim/wave.h"

#include <cstring>
#include <utility>

#include "tools/sim/entry.h"
#include "tools/sim/fault.h"
#include "tools/sim/ops/dropped_writes.h"
#include "tools/sim/workgroup.h"

namespace lockstep::sim {

Wave::Wave(Workgroup& workgroup, int index)
    : registers(EntryRegisters(workgroup.GetDispatch(), workgroup.Id(), index)),
      workgroup_(workgroup),
      dispatch_(workgroup.GetDispatch()),
      options_(workgroup.Options()),
      observer_(workgroup.GetObserver()),
      index_(index),
      lanes_(LimitsOf(GetArch()).wave_size),
      current_(dispatch_.program->At(EntryOffset(dispatch_))),
      next_(current_),
      counters_(GetArch(), dispatch_.kernel->vector_registers),
      hazards_(GetArch(), dispatch_.kernel->vector_registers, dispatch_.waivers.spacings),
      scratch_(size_t{dispatch_.kernel->scratch_bytes} * lanes_, 0xFF) {}

bool Wave::Run() {
  if (state_ == State::kEnded) return false;
  if (state_ == State::kAtBarrier && !workgroup_.Pass(awaited_, index_)) return false;
  state_ = State::kReady;
  const std::span<const Instruction> program = dispatch_.program->Instructions();
  constexpr uint64_t kSideBySideTurn = 8;
  uint64_t turn = dispatch_.waivers.early_overwrites ? kSideBySideTurn : ~uint64_t{0};
  for (; state_ == State::kReady && turn > 0; --turn) {
    const size_t index = next_ - program.data();
    if (index == program.size())
      Raise(Rule::kUndefined, "the wave runs past the end of the kernel");
    if (++instructions_run_ > options_.instruction_limit) {
      if (!options_.addresses_only) {
        Raise(Rule::kDeadlock, "the wave has not ended after ", options_.instruction_limit,
              " instructions");
      }
      End();
      break;
    }
    current_ = next_++;
    const Skip skip = options_.skipped.empty() ? Skip::kNone : options_.skipped[index];
    if (skip == Skip::kNone) Step(*current_);
    if (skip >= Skip::kAsFalse) Answer(*current_, skip == Skip::kAsTrue ? Exec() : 0);
  }
  return true;
}

void Wave::Answer(const Instruction& comparison, uint64_t lanes) {
  if (comparison.operands[0].is_written) WriteScalar(comparison.operands[0], lanes);
  if (comparison.mnemonic.starts_with("v_cmpx")) SetExec(lanes);
}

void Wave::CheckOperands(const Instruction& instruction) const {
  for (const Operand& operand : instruction.operands) {
    if (operand.count == 0) continue;
    const int first = FirstRegister(operand, registers.slot_offsets);
    if (operand.IsVector() && std::cmp_greater(first + operand.count, registers.vector.size())) {
      Raise(Rule::kRegisterBudget, "vector register ", first + operand.count - 1,
            " is beyond the kernel's ", registers.vector.size());
    }
    if (!options_.addresses_only) counters_.CheckUse(instruction, operand, first);
  }
  if (!options_.addresses_only) hazards_.Check(instruction, registers.slot_offsets);
}

void Wave::Step(const Instruction& instruction) {
  if (instruction.opcode == nullptr) Raise(Rule::kUnsupported, instruction.problem);
  const Instruction* partner = instruction.partner.get();
  CheckOperands(instruction);
  if (partner != nullptr) CheckOperands(*partner);
  if (!options_.addresses_only) {
    hazards_.Record(instruction, registers.slot_offsets);
    if (partner != nullptr) hazards_.Record(*partner, registers.slot_offsets);
    hazards_.Pass(instruction);
  }
  if (observer_ != nullptr) observer_->OnInstruction(*this, instruction);
  if (partner != nullptr) {
    ExecutePair(instruction, *partner);
  } else {
    Execute(instruction);
  }
}

void Wave::Execute(const Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  if (opcode.queue != Queue::kNone) {
    counters_.Issue(opcode.queue);
    for (const Operand& operand : instruction.operands) {
      if (!operand.is_written || operand.count == 0) continue;
      counters_.MarkPending(instruction, operand, FirstRegister(operand, registers.slot_offsets));
    }
    polled_ |= instruction.modifiers.coherent;
  }
  worked_ |= opcode.unit == Unit::kMatrix;
  opcode.execute(*this, instruction);
}

// Both halves read the registers as they were before either wrote.
void Wave::ExecutePair(const Instruction& first, const Instruction& second) {
  const std::span<Lanes> result(Vector(first.operands[0]), first.operands[0].count);
  std::array<Lanes, 2> other;
  std::ranges::copy(result, other.begin());
  Execute(first);
  std::ranges::swap_ranges(result, other);
  Execute(second);
  std::ranges::swap_ranges(result, other);
}

uint64_t Wave::ReadScalar(const Operand& operand) const {
  switch (operand.kind) {
    case Operand::Kind::kScalar:
      return registers.scalar[operand.first] |
             (operand.count > 1 ? uint64_t{registers.scalar[operand.first + 1]} << 32 : 0);
    case Operand::Kind::kScc:
      return registers.scc ? 1 : 0;
    case Operand::Kind::kReal:
      return std::bit_cast<uint32_t>(static_cast<float>(operand.real));
    default:
      return operand.integer;
  }
}

void Wave::WriteScalar(const Operand& operand, uint64_t value) {
  if (!operand.IsScalar()) return;
  registers.scalar[operand.first] = value;
  if (operand.count > 1) registers.scalar[operand.first + 1] = value >> 32;
}

void Wave::SetExec(uint64_t lanes) {
  WriteScalar({.kind = Operand::Kind::kScalar, .first = kExec, .count = lanes_ / 32}, lanes);
}

uint64_t Wave::NextAddress() const {
  return dispatch_.code_address + current_->offset + current_->size;
}

void Wave::Jump(uint64_t address) {
  next_ = dispatch_.program->At(address - dispatch_.code_address);
  if (next_ == nullptr) {
    Raise(Rule::kUnsupported, "a jump to 0x", absl::Hex(address),
          ", where no instruction of this kernel starts");
  }
  if (next_ > current_) return;
  if (polled_ && !worked_ && options_.is_sample) {
    next_ = current_ + 1;
  } else if (polled_ && !worked_) {
    state_ = State::kPolling;
  }
  polled_ = worked_ = false;
}

void Wave::End() {
  state_ = State::kEnded;
  workgroup_.Leave(index_, counters_.Issued());
}

void Wave::Wait(Queue queue, uint32_t remaining) {
  counters_.Wait(queue, remaining);
  if (observer_ != nullptr) observer_->OnWait(queue, remaining);
}

void Wave::Signal(BarrierScope scope) {
  workgroup_.Signal(scope, index_, counters_.Retired());
  if (observer_ != nullptr) observer_->OnBarrierSignal(scope);
}

void Wave::Await(BarrierScope scope) {
  awaited_ = scope;
  state_ = State::kAtBarrier;
  if (observer_ != nullptr) observer_->OnBarrierWait(scope);
}

void Wave::FindRegion(int lane, uint64_t address, uint32_t bytes) {
  const Region* region = dispatch_.memory->Find(address, bytes);
  if (region == nullptr) {
    RaiseAtLane(Rule::kGlobalBounds, lane, dispatch_.memory->DescribeMiss(address, bytes));
  }
  region_ = *region;
}

void Wave::WriteGlobal(int lane, uint64_t address, uint32_t bytes, const void* data) {
  worked_ = true;
  uint8_t* target = Global(lane, address, bytes, /*is_write=*/true);
  if (!options_.addresses_only) std::memcpy(target, data, bytes);
}

uint32_t& Wave::GlobalWord(int lane, uint64_t address) {
  if (address % sizeof(uint32_t) != 0) {
    RaiseAtLane(Rule::kUndefined, lane, "an atomic at the unaligned 0x", absl::Hex(address));
  }
  return *reinterpret_cast<uint32_t*>(Global(lane, address, sizeof(uint32_t), /*is_write=*/true));
}

uint8_t* Wave::Scratch(int lane, uint32_t address, uint32_t bytes) {
  const uint32_t size = dispatch_.kernel->scratch_bytes;
  if (address > size || bytes > size - address) {
    RaiseAtLane(Rule::kGlobalBounds, lane, bytes, " bytes at ", address, " are outside the ", size,
                " bytes of scratch");
  }
  return &scratch_[(size_t{size} * lane) + address];
}

void Wave::BeginLdsAccess() { workgroup_.BeginLdsAccess(*current_, index_, counters_); }

void Wave::ObserveLds(const Lanes& addresses, uint32_t bytes, bool is_write) const {
  if (observer_ == nullptr) return;
  const uint64_t lanes = is_write ? LanesThatWriteLds(*this, addresses) : Exec();
  observer_->OnLdsAccess(addresses, lanes, bytes, is_write);
}

}  // namespace lockstep::sim
