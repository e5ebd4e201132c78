#include "tools/sim/checks/hazards.h"

#include <algorithm>

#include "tools/sim/fault.h"
#include "tools/sim/isa/opcode.h"

namespace lockstep::sim {
namespace {

constexpr int kLongestRule = 20;
constexpr int kAccumulatorOperand = 3;
constexpr int kBufferOffsetOperand = 3;

Unit UnitOf(const Instruction& instruction) { return instruction.opcode->unit; }
const Traits& TraitsOf(const Instruction& instruction) { return instruction.opcode->traits; }
int Passes(const Instruction& mfma) { return mfma.matrix_cycles / 4; }

// 8-bit f8f6f4 keeps the spacing that clang gives it, which is that of the slower A0 stepping.
int CoexecutionSlots(const Instruction& wmma) {
  const auto [a, b] = wmma.modifiers.format;
  constexpr int kFirstNarrowFormat = 2;
  if (std::min(a, b) < kFirstNarrowFormat && wmma.mnemonic.ends_with("f8f6f4")) return 8;
  return wmma.matrix_cycles / 2;
}

// One operand of `user`, which names a register that `writer` wrote.
struct Dependence {
  const Instruction& writer;
  const Instruction& user;
  const Operand& operand;
  bool same_tuple;

  [[nodiscard]] bool IsAccumulator() const {
    return &operand - user.operands.data() == kAccumulatorOperand;
  }
};

int StatesAfterMfma(const Dependence& use, Arch arch) {
  const bool is_single = TraitsOf(use.writer).is_single_precision_matrix;
  const int passes = Passes(use.writer);
  const int extra = arch == Arch::kGfx950 ? 1 : 0;
  const int until_written = is_single ? passes + 2 : passes + 3 + extra;
  if (UnitOf(use.user) != Unit::kMatrix) {
    return use.operand.is_read || IsVectorAlu(UnitOf(use.user)) ? until_written : 0;
  }
  if (!use.operand.is_read) return 0;
  if (!use.IsAccumulator()) return until_written;
  if (use.same_tuple && Passes(use.user) == passes) return 0;
  return is_single ? passes : passes + 1 + extra;
}

int StatesAfterValu(const Dependence& use) {
  const Unit unit = UnitOf(use.user);
  const Traits& user = TraitsOf(use.user);
  if (TraitsOf(use.writer).is_dot_product && use.user.opcode != use.writer.opcode &&
      (use.operand.is_read || IsVectorAlu(unit))) {
    return 3;
  }
  if (!use.operand.is_read || !IsVectorAlu(unit)) return 0;
  if (unit == Unit::kMatrix || use.user.modifiers.dpp || user.permutes_lanes) return 2;
  const Sdwa* sdwa = use.writer.modifiers.sdwa.get();
  const bool wrote_part =
      use.writer.operands[0].high_half || (sdwa != nullptr && sdwa->destination.width < 32);
  const bool leaves_transcendental =
      UnitOf(use.writer) == Unit::kTranscendental && unit != Unit::kTranscendental;
  return user.reads_one_lane || wrote_part || leaves_transcendental ? 1 : 0;
}

int StatesOnGfx1250(const Dependence& use) {
  const Unit unit = UnitOf(use.user);
  if (!IsVectorAlu(unit)) return 0;
  if (UnitOf(use.writer) == Unit::kTranscendental) return use.operand.is_read ? 1 : 0;
  if (UnitOf(use.writer) != Unit::kMatrix || TraitsOf(use.writer).is_single_precision_matrix) {
    return 0;
  }
  if (unit != Unit::kMatrix) return CoexecutionSlots(use.writer);
  return use.operand.is_read && !use.IsAccumulator() ? CoexecutionSlots(use.writer) + 1 : 0;
}

// How long a VALU must not overwrite what `reader` reads through `operand`.
int StatesBeforeOverwrite(const Instruction& reader, const Operand& operand, Arch arch) {
  const auto index = &operand - reader.operands.data();
  const bool is_matrix =
      UnitOf(reader) == Unit::kMatrix && !TraitsOf(reader).is_single_precision_matrix;
  if (arch == Arch::kGfx1250) {
    if (is_matrix) return index <= kAccumulatorOperand ? CoexecutionSlots(reader) : 0;
    return UnitOf(reader) == Unit::kTranscendental ? 1 : 0;
  }
  if (is_matrix) return index == kAccumulatorOperand ? Passes(reader) - 1 : 0;
  if (index != reader.opcode->stored_operand || operand.count <= 2) return 0;
  // The manuals exempt buffer stores with an SGPR offset, but gfx950 then stores corrupt data.
  const bool has_scalar_offset = reader.operands.size() > kBufferOffsetOperand &&
                                 reader.operands[kBufferOffsetOperand].IsScalar();
  return has_scalar_offset ? 1 : 2;
}

}  // namespace

Hazards::Hazards(Arch arch, int vector_registers, std::span<const ShortSpacing> waived)
    : arch_(arch), waived_(waived), vectors_(vector_registers) {}

bool Hazards::IsRecent(const Event& event) const { return now_ - event.time <= kLongestRule; }

void Hazards::Require(const Instruction& user, const Event& event, int states, const char* file,
                      int number) const {
  const int64_t between = now_ - event.time - 1;
  if (between >= states || states == 0) return;
  const auto covers = [&](const ShortSpacing& spacing) {
    return event.instruction->mnemonic.starts_with(spacing.first) &&
           user.mnemonic.starts_with(spacing.second) && between >= spacing.states;
  };
  if (std::ranges::any_of(waived_, covers)) return;
  Raise(Rule::kWaitStates, file, number, " needs ", states,
        arch_ == Arch::kGfx1250 ? " vector ALU instructions" : " wait states", " after ",
        Describe(*event.instruction), ", and has ", between);
}

void Hazards::CheckVector(const Instruction& user, const Operand& operand, int first) const {
  const bool overwrites = operand.is_written && IsVectorAlu(UnitOf(user));
  for (int number = first; number < first + operand.count; ++number) {
    const VectorHistory& history = vectors_[number];
    // A matrix instruction may overtake only a transcendental.
    if (overwrites && IsRecent(history.late_read) &&
        (UnitOf(user) != Unit::kMatrix ||
         UnitOf(*history.late_read.instruction) == Unit::kTranscendental)) {
      Require(user, history.late_read, history.late_read_states, "overwriting v", number);
    }
    if (!IsRecent(history.write)) continue;
    const Instruction& writer = *history.write.instruction;
    const Dependence use{
        .writer = writer,
        .user = user,
        .operand = operand,
        .same_tuple = history.written_tuple == first && writer.operands[0].count == operand.count};
    const int states = arch_ == Arch::kGfx1250           ? StatesOnGfx1250(use)
                       : UnitOf(writer) == Unit::kMatrix ? StatesAfterMfma(use, arch_)
                                                         : StatesAfterValu(use);
    Require(user, history.write, states, "v", number);
  }
}

void Hazards::CheckScalar(const Instruction& user, const Operand& operand) const {
  const bool is_last = &operand == &user.operands.back();
  int states = 0;
  if (UnitOf(user) == Unit::kVectorMemory) {
    states = 5;
  } else if (TraitsOf(user).selects_lane && is_last) {
    states = 4;
  } else if (IsVectorAlu(UnitOf(user))) {
    states = TraitsOf(user).takes_carry && is_last ? 0 : 2;
  }
  for (int number = operand.first; number < operand.first + operand.count; ++number) {
    const Event& write = scalar_writes_[number];
    if (IsRecent(write) && IsVectorAlu(UnitOf(*write.instruction))) {
      Require(user, write, states, "s", number);
    }
  }
}

void Hazards::CheckImplicit(const Instruction& user) const {
  const Traits& traits = TraitsOf(user);
  const auto after_valu = [&](int number, int states, const char* name) {
    const Event& write = scalar_writes_[number];
    if (IsRecent(write) && IsVectorAlu(UnitOf(*write.instruction))) {
      Require(user, write, states, name, number);
    }
  };
  if (traits.reads_m0) Require(user, scalar_writes_[kM0], 1, "m0, which is s", kM0);
  if (traits.reads_vcc) after_valu(kVcc, 4, "vcc, which is s");
  if (user.modifiers.dpp) after_valu(kExec, 5, "exec, which is s");
  if (UnitOf(user) == Unit::kMatrix || traits.permutes_lanes || traits.reads_one_lane ||
      traits.selects_lane) {
    after_valu(kExec, 4, "exec, which is s");
  }
}

void Hazards::Check(const Instruction& instruction, const SlotOffsets& offsets) const {
  const bool has_scalar_rules = arch_ != Arch::kGfx1250;
  for (const Operand& operand : instruction.operands) {
    if (operand.IsVector()) CheckVector(instruction, operand, FirstRegister(operand, offsets));
    if (has_scalar_rules && operand.IsScalar() && operand.is_read) {
      CheckScalar(instruction, operand);
    }
  }
  if (has_scalar_rules) CheckImplicit(instruction);
}

void Hazards::RecordLateRead(const Instruction& reader, const Operand& operand, int first) {
  const int states = StatesBeforeOverwrite(reader, operand, arch_);
  if (states == 0) return;
  for (int number = first; number < first + operand.count; ++number) {
    VectorHistory& history = vectors_[number];
    if (history.late_read.time + history.late_read_states > now_ + states) continue;
    history.late_read = {.time = now_, .instruction = &reader};
    history.late_read_states = states;
  }
}

void Hazards::Record(const Instruction& instruction, const SlotOffsets& offsets) {
  // What memory instructions write is the counters' business.
  const Event write = instruction.opcode->queue == Queue::kNone
                          ? Event{.time = now_, .instruction = &instruction}
                          : Event{};
  for (const Operand& operand : instruction.operands) {
    if (operand.IsScalar() && operand.is_written) {
      std::fill_n(&scalar_writes_[operand.first], operand.count, write);
    }
    if (!operand.IsVector()) continue;
    const int first = FirstRegister(operand, offsets);
    if (operand.is_read) RecordLateRead(instruction, operand, first);
    if (!operand.is_written) continue;
    for (int number = first; number < first + operand.count; ++number) {
      vectors_[number].write = write;
      vectors_[number].written_tuple = first;
    }
  }
  if (TraitsOf(instruction).writes_exec) scalar_writes_[kExec] = write;
}

void Hazards::Pass(const Instruction& instruction) {
  if (arch_ == Arch::kGfx1250) {
    now_ += IsVectorAlu(UnitOf(instruction)) ? 1 : 0;
  } else {
    now_ += TraitsOf(instruction).is_nop ? (instruction.immediate & 15) + 1 : 1;
  }
}

}  // namespace lockstep::sim
