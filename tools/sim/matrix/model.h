// The matrix units' arithmetic, written to be read. It defines the results: the vector code that
// Multiply runs is tested against it, and hands it the rare inputs that it cannot do itself.
#pragma once

#include <cstdint>
#include <span>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/matrix.h"

namespace lockstep::sim {

inline constexpr uint32_t kMatrixNan = 0xFFC00000;

// How many products gfx950 and gfx1250 are assumed to sum before they touch the accumulator.
constexpr int AssumedBlock(Arch arch) { return arch == Arch::kGfx950 ? 16 : 32; }

// The exponent that gfx942 gives to the subnormals of a type that it has.
constexpr int MinimumExponent(MatrixType type) {
  switch (type) {
    case MatrixType::kE4m3Fnuz:
      return -7;
    case MatrixType::kE5m2Fnuz:
      return -15;
    case MatrixType::kF16:
      return -14;
    default:
      return -126;
  }
}

// Elements of `width` bits are packed from the low bits of the first register on.
uint32_t ElementBits(const Lanes* registers, int lane, int element, int width);

// `is_signed` matters to integers alone.
double ValueOf(MatrixType type, bool is_signed, uint32_t bits);

// One element of D of a floating-point instruction, from a row of A and a column of B, scaled.
float Dot(const MatrixInstruction& instruction, std::span<const double> a,
          std::span<const double> b, float c);

// Multiply, one element at a time.
void MultiplyPlainly(const MatrixInstruction& instruction, const MatrixOptions& options,
                     const MatrixRegisters& registers);

}  // namespace lockstep::sim
