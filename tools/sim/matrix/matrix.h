// The simulator's matrix unit: a pure function from registers to registers.
#pragma once

#include "tools/sim/lanes.h"
#include "tools/sim/matrix/instructions.h"  // IWYU pragma: export
#include "tools/sim/matrix/lane_map.h"      // IWYU pragma: export

namespace lockstep::sim {

// Each pointer is the first of RegisterCount() adjacent registers. The caller expands constant
// operands, a scale in an SGPR, and the neg and abs modifiers of C into registers.
struct MatrixRegisters {
  const Lanes* a;
  const Lanes* b;
  const Lanes* c;
  Lanes* d;  // May overlap any other operand.
  // Null stands for 1.
  const Lanes* scale_a = nullptr;
  const Lanes* scale_b = nullptr;
};

// Executes the instruction on every lane of the wave, with the arithmetic of its chip.
void Multiply(const MatrixInstruction& instruction, const MatrixOptions& options,
              const MatrixRegisters& registers);

}  // namespace lockstep::sim
