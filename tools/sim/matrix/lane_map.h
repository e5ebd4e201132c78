// Which lane and register of a wave hold which element of a matrix instruction's operand.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/sim/matrix/instructions.h"

namespace lockstep::sim {

// A is m by k, B is k by n, and C and D are m by n. The scales are A and B with k / 32 for k.
enum class MatrixOperand : uint8_t { kA, kB, kAccumulator, kScaleA, kScaleB };

struct OperandShape {
  int rows, columns;
  int bits;       // Of one element.
  int registers;  // 0 for the scales of an unscaled instruction.

  // Elements are counted from the low bits of a lane's first register.
  [[nodiscard]] constexpr int ElementsPerLane() const { return registers * 32 / bits; }
};

OperandShape ShapeOf(const MatrixInstruction& instruction, const MatrixOptions& options,
                     MatrixOperand operand);

inline int RegisterCount(const MatrixInstruction& instruction, const MatrixOptions& options,
                         MatrixOperand operand) {
  return ShapeOf(instruction, options, operand).registers;
}

struct MatrixCell {
  int row, column;

  bool operator==(const MatrixCell&) const = default;
};

// Empty for the parts of a scale register that the instruction does not read.
std::optional<MatrixCell> CellAt(const MatrixInstruction& instruction, const MatrixOptions& options,
                                 MatrixOperand operand, int lane, int element);

// The one pattern behind the maps of A, B, C and D. A wave is cut into groups of n lanes. The place
// in the group is the row of A or the column of the others. The other index (k, or the row of C
// and D) is dealt out to the groups in turn, `run` values at a time.
struct Deal {
  int groups;
  int run;  // A power of two.

  [[nodiscard]] constexpr int Index(int group, int element) const {
    const int in_run = element & (run - 1);
    return ((element - in_run) * groups) + (group * run) + in_run;
  }
};

Deal InputDeal(const MatrixInstruction& instruction, MatrixType type);
Deal AccumulatorDeal(const MatrixInstruction& instruction);

// Where the scale of row or column `index` and k / 32 = `block` lies. `extent` is m or n.
struct ScalePlace {
  int lane, byte;
};

constexpr ScalePlace PlaceOfScale(const MatrixInstruction& instruction, int extent, int select,
                                  int index, int block) {
  if (!IsWmma(instruction)) return {.lane = (block * extent) + index, .byte = select};
  // The 32 rows of the fp4 form need every lane, which leaves nothing to select.
  return {.lane = extent == 32 ? index : (select * extent) + index, .byte = block};
}

}  // namespace lockstep::sim
