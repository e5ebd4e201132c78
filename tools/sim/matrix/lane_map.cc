#include "tools/sim/matrix/lane_map.h"

#include <optional>

#include "tools/sim/matrix/instructions.h"

namespace lockstep::sim {
namespace {

int Groups(const MatrixInstruction& instruction) {
  return instruction.n == 16 ? LaneCount(instruction) / 16 : 2;
}

OperandShape Dense(const MatrixInstruction& instruction, int rows, int columns, int bits) {
  return {rows, columns, bits, rows * columns * bits / 32 / LaneCount(instruction)};
}

// The cell of A's scales, or the transposed one of B's.
std::optional<MatrixCell> ScaleAt(const MatrixInstruction& instruction, int extent, int select,
                                  int lane, int byte) {
  const MatrixCell cell = {lane % extent, IsWmma(instruction) ? byte : lane / extent};
  const ScalePlace place = PlaceOfScale(instruction, extent, select, cell.row, cell.column);
  if (place.lane != lane || place.byte != byte) return std::nullopt;
  return cell;
}

}  // namespace

Deal InputDeal(const MatrixInstruction& instruction, MatrixType type) {
  const int groups = Groups(instruction);
  if (BitsOf(type) < 8) return {groups, 32};
  if (instruction.type_a == MatrixType::kByFormat) return {groups, 16};
  if (IsWmma(instruction) && type != MatrixType::kF32) return {groups, 8};
  return {groups, instruction.k / groups};
}

Deal AccumulatorDeal(const MatrixInstruction& instruction) {
  return {Groups(instruction), IsWmma(instruction) ? 8 : 4};
}

OperandShape ShapeOf(const MatrixInstruction& instruction, const MatrixOptions& options,
                     MatrixOperand operand) {
  const int m = instruction.m;
  const int n = instruction.n;
  const int k = instruction.k;
  const int scale_registers = instruction.scaled ? 1 : 0;
  switch (operand) {
    case MatrixOperand::kA:
      return Dense(instruction, m, k, BitsOf(TypeOfA(instruction, options)));
    case MatrixOperand::kB:
      return Dense(instruction, k, n, BitsOf(TypeOfB(instruction, options)));
    case MatrixOperand::kScaleA:
      return {m, k / kScaleBlock, 8, scale_registers};
    case MatrixOperand::kScaleB:
      return {k / kScaleBlock, n, 8, scale_registers};
    case MatrixOperand::kAccumulator:
      break;
  }
  return Dense(instruction, m, n, 32);
}

std::optional<MatrixCell> CellAt(const MatrixInstruction& instruction, const MatrixOptions& options,
                                 MatrixOperand operand, int lane, int element) {
  const int n = instruction.n;
  const int group = lane / n;
  const int place = lane % n;
  switch (operand) {
    case MatrixOperand::kA: {
      // Where m is twice n, the second half of the registers holds the second n rows.
      const int index = InputDeal(instruction, TypeOfA(instruction, options)).Index(group, element);
      return MatrixCell{place + (index / instruction.k * n), index % instruction.k};
    }
    case MatrixOperand::kB:
      return MatrixCell{InputDeal(instruction, TypeOfB(instruction, options)).Index(group, element),
                        place};
    case MatrixOperand::kScaleA:
      return ScaleAt(instruction, instruction.m, options.scale_select_a, lane, element);
    case MatrixOperand::kScaleB: {
      const auto cell = ScaleAt(instruction, n, options.scale_select_b, lane, element);
      if (!cell) return std::nullopt;
      return MatrixCell{cell->column, cell->row};
    }
    case MatrixOperand::kAccumulator:
      break;
  }
  return MatrixCell{AccumulatorDeal(instruction).Index(group, element), place};
}

}  // namespace lockstep::sim
