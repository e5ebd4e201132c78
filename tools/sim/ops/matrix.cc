// Connects the matrix instructions to the matrix unit.
#include "tools/sim/matrix/matrix.h"

#include <span>

#include "tools/sim/fault.h"
#include "tools/sim/ops/arithmetic.h"
#include "tools/sim/ops/opcodes.h"
#include "tools/sim/ops/values.h"
#include "tools/sim/wave.h"

namespace lockstep::sim {
namespace {

constexpr int kMostRegisters = 16;
constexpr int kSourceC = 2;

MatrixOptions OptionsOf(const MatrixInstruction& matrix, const Modifiers& modifiers) {
  // op_sel and op_sel_hi hold the two bits of an MFMA's scale byte.
  const auto scale_select = [&](int index) {
    if (IsWmma(matrix)) return modifiers.scale_row[index];
    const bool upper = modifiers.op_sel_hi > 0 && Bit(modifiers.op_sel_hi, index);
    return (upper ? 2 : 0) + (Bit(modifiers.op_sel, index) ? 1 : 0);
  };
  return {.format_a = modifiers.format[0],
          .format_b = modifiers.format[1],
          .signed_a = Bit(modifiers.neg_lo, 0),
          .signed_b = Bit(modifiers.neg_lo, 1),
          .clamp = modifiers.clamp,
          .scale_select_a = scale_select(0),
          .scale_select_b = scale_select(1)};
}

void Prepare(const MatrixInstruction& matrix, Instruction& instruction) {
  const Modifiers& modifiers = instruction.modifiers;
  const MatrixOptions options = OptionsOf(matrix, modifiers);
  const bool is_integer = matrix.type_a == MatrixType::kInt8;
  const int of_c = is_integer ? 0 : 1 << kSourceC;
  const int allowed_negations = is_integer ? 3 : of_c;
  if (matrix.type_a != MatrixType::kByFormat && modifiers.format != std::array{0, 0}) {
    instruction.problem = "a matrix instruction that broadcasts blocks or lanes";
  } else if ((modifiers.neg_lo & ~allowed_negations) != 0 || (modifiers.neg_hi & ~of_c) != 0) {
    instruction.problem = "a matrix instruction that negates A or B";
  } else if (!ValidOptions(matrix, options)) {
    instruction.problem = "a matrix instruction with an unknown format";
  } else if (!instruction.operands[1].IsVector() || !instruction.operands[2].IsVector()) {
    instruction.problem = "a matrix instruction whose A or B is not in vector registers";
  } else {
    instruction.matrix_cycles = BusyCycles(matrix, options);
    instruction.operands[1].count = RegisterCount(matrix, options, MatrixOperand::kA);
    instruction.operands[2].count = RegisterCount(matrix, options, MatrixOperand::kB);
  }
}

const Lanes* Scale(Wave& wave, const Operand& operand, Lanes& storage) {
  if (operand.IsVector()) return wave.Vector(operand);
  const u32 bits = wave.ReadScalar(operand);
  if (wave.GetArch() != Arch::kGfx1250) {
    storage.fill(bits);
    return &storage;
  }
  if (!operand.IsScalar() && bits == 0) return nullptr;
  storage.fill((bits & 0xFF) * 0x01010101);
  return &storage;
}

// On a WMMA, neg_hi takes the magnitude of C, and neg_lo then negates it.
const Lanes* Accumulator(Wave& wave, const Instruction& in, std::span<Lanes> storage) {
  constexpr u32 kSign = 1U << 31;
  const Operand& c = in.operands[3];
  const u32 cleared = Bit(in.modifiers.neg_hi, kSourceC) ? kSign : 0;
  const u32 flipped = Bit(in.modifiers.neg_lo, kSourceC) ? kSign : 0;
  if (c.IsVector() && (cleared | flipped) == 0) return wave.Vector(c);
  for (int r = 0; Lanes& lanes : storage) {
    if (c.IsVector()) {
      lanes = wave.Vector(c)[r++];
    } else {
      lanes.fill(wave.ReadScalar(c));
    }
    for (u32& value : lanes) value = (value & ~cleared) ^ flipped;
  }
  return storage.data();
}

void Execute(const MatrixInstruction& matrix, Wave& wave, const Instruction& in) {
  if (IsWmma(matrix) && wave.Exec() != wave.AllLanes()) {
    Raise(Rule::kUndefined, "a WMMA needs every lane active");
  }
  if (wave.Options().addresses_only) return;
  MatrixRegisters registers = {.a = wave.Vector(in.operands[1]),
                               .b = wave.Vector(in.operands[2]),
                               .d = wave.Vector(in.operands[0])};
  std::array<Lanes, kMostRegisters> storage;
  registers.c = Accumulator(wave, in, std::span(storage).first(in.operands[0].count));
  std::array<Lanes, 2> scales;
  if (matrix.scaled) {
    registers.scale_a = Scale(wave, in.operands[4], scales[0]);
    registers.scale_b = Scale(wave, in.operands[5], scales[1]);
  }
  Multiply(matrix, OptionsOf(matrix, in.modifiers), registers);
}

}  // namespace

void AddMatrix(OpcodeTable& table) {
  for (const MatrixInstruction& matrix : MatrixInstructions(table.GetArch())) {
    table.Add(
        matrix.name,
        {.unit = Unit::kMatrix,
         .roles = "w",
         .traits = {.is_single_precision_matrix = matrix.type_a == MatrixType::kF32},
         .execute = [&matrix](Wave& wave, const Instruction& in) { Execute(matrix, wave, in); },
         .prepare = [&matrix](Instruction& in) { Prepare(matrix, in); }});
  }
}

}  // namespace lockstep::sim
