#include "tools/sim/matrix/model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/formats.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/lane_map.h"
#include "tools/sim/matrix/matrix.h"

namespace lockstep::sim {
namespace {

using Values = std::span<const double>;

double PowerOfTwo(int exponent) { return std::bit_cast<double>(int64_t{exponent + 1023} << 52); }

int Exponent(double x, int minimum) {
  return std::max(static_cast<int>((std::bit_cast<uint64_t>(x) >> 52) & 0x7FF) - 1023, minimum);
}

// To a multiple of 2^unit.
double Floor(double x, int unit) { return std::floor(x * PowerOfTwo(-unit)) * PowerOfTwo(unit); }
double Cut(double x, int unit) { return std::trunc(x * PowerOfTwo(-unit)) * PowerOfTwo(unit); }

// gfx942, after Xie et al., MMA-Sim (arXiv 2511.10909), as AMD's rocjitsu refined it against an
// MI300X. No value below has more than 40 significant bits, so doubles hold them all exactly.

struct AlignedSum {
  double value = 0;
  int exponent = -300;  // Below that of any product.
};

// Products are not normalised, and those that are zero take no part in the alignment.
AlignedSum SumProducts(const MatrixInstruction& instruction, Values a, Values b, size_t first,
                       size_t step) {
  AlignedSum sum;
  for (size_t k = first; k < a.size(); k += step) {
    if (a[k] * b[k] == 0) continue;
    sum.exponent = std::max(sum.exponent, Exponent(a[k], MinimumExponent(instruction.type_a)) +
                                              Exponent(b[k], MinimumExponent(instruction.type_b)));
  }
  for (size_t k = first; k < a.size(); k += step) sum.value += Cut(a[k] * b[k], sum.exponent - 24);
  return sum;
}

AlignedSum SumEvenAndOdd(const MatrixInstruction& instruction, Values a, Values b) {
  const AlignedSum even = SumProducts(instruction, a, b, 0, 2);
  const AlignedSum odd = SumProducts(instruction, a, b, 1, 2);
  const int exponent = std::max(even.exponent, odd.exponent);
  return {Floor(even.value, exponent - 24) + Floor(odd.value, exponent - 24), exponent};
}

// The sum of the infinite and NaN terms, or 0 if there are none. 2^128 counts as infinite.
double SumSpecials(Values a, Values b, float c) {
  double sum = std::isfinite(c) ? 0 : c;
  for (size_t k = 0; k < a.size(); ++k) {
    const double product = a[k] * b[k];
    if (std::abs(product) < 0x1p128) continue;
    sum += product * std::numeric_limits<double>::infinity();
  }
  return sum;
}

float Gfx942Block(const MatrixInstruction& instruction, Values a, Values b, float c) {
  if (const double specials = SumSpecials(a, b, c); specials != 0) {
    return static_cast<float>(specials);
  }
  const bool fp8 = BitsOf(instruction.type_a) == 8;
  const AlignedSum sum =
      fp8 ? SumEvenAndOdd(instruction, a, b) : SumProducts(instruction, a, b, 0, 1);
  const int c_exponent = Exponent(c, -126);
  const int exponent = std::max(sum.exponent, c_exponent);
  const bool drop_c = fp8 && c_exponent < exponent - 25;
  const double total = Floor(sum.value, exponent - 32) + (drop_c ? 0 : Floor(c, exponent - 24));
  if (total == 0) return 0;
  return static_cast<float>(Floor(total, Exponent(total, -126) - 31));
}

// gfx950 and gfx1250, assumed: an FMA chain from zero, then one addition. Rounding through double
// is an FMA here, since a product has at most 22 significant bits.
float AssumedBlockSum(Values a, Values b, float c) {
  float sum = 0;
  for (size_t k = 0; k < a.size(); ++k) sum = static_cast<float>((a[k] * b[k]) + sum);
  return c + sum;
}

uint32_t IntegerDot(Values a, Values b, uint32_t c, bool clamp) {
  int64_t sum = static_cast<int32_t>(c);
  for (size_t k = 0; k < a.size(); ++k) sum += static_cast<int64_t>(a[k] * b[k]);
  using Limits = std::numeric_limits<int32_t>;
  return static_cast<uint32_t>(clamp ? std::clamp<int64_t>(sum, Limits::min(), Limits::max())
                                     : sum);
}

// The bits of an operand's elements: A and its scales row by row, the others column by column.
std::vector<uint32_t> Gather(const MatrixInstruction& instruction, const MatrixOptions& options,
                             MatrixOperand operand, const Lanes* registers) {
  const OperandShape shape = ShapeOf(instruction, options, operand);
  const bool by_row = operand == MatrixOperand::kA || operand == MatrixOperand::kScaleA;
  std::vector<uint32_t> elements(static_cast<size_t>(shape.rows) * shape.columns);
  for (int lane = 0; lane < LaneCount(instruction); ++lane) {
    for (int element = 0; element < shape.ElementsPerLane(); ++element) {
      const auto cell = CellAt(instruction, options, operand, lane, element);
      if (!cell) continue;
      const int index = by_row ? (cell->row * shape.columns) + cell->column
                               : (cell->column * shape.rows) + cell->row;
      elements[index] = ElementBits(registers, lane, element, shape.bits);
    }
  }
  return elements;
}

// The scaled values of A or B, with k running fastest.
std::vector<double> InputValues(const MatrixInstruction& instruction, const MatrixOptions& options,
                                const MatrixRegisters& registers, MatrixOperand operand) {
  const bool is_a = operand == MatrixOperand::kA;
  const MatrixType type = is_a ? TypeOfA(instruction, options) : TypeOfB(instruction, options);
  const bool is_signed = !IsWmma(instruction) || (is_a ? options.signed_a : options.signed_b);
  const auto bits = Gather(instruction, options, operand, is_a ? registers.a : registers.b);
  std::vector<double> values(bits.size());
  for (size_t i = 0; i < bits.size(); ++i) values[i] = ValueOf(type, is_signed, bits[i]);

  const Lanes* scale = is_a ? registers.scale_a : registers.scale_b;
  if (!instruction.scaled || scale == nullptr) return values;
  const auto scales =
      Gather(instruction, options, is_a ? MatrixOperand::kScaleA : MatrixOperand::kScaleB, scale);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= DecodeScale(scales[i / kScaleBlock]);
  return values;
}

}  // namespace

uint32_t ElementBits(const Lanes* registers, int lane, int element, int width) {
  const int first = element * width;
  const uint64_t low = registers[first / 32][lane];
  const uint64_t high = registers[(first + width - 1) / 32][lane];
  return ((high << 32 | low) >> (first % 32)) & ((uint64_t{1} << width) - 1);
}

double ValueOf(MatrixType type, bool is_signed, uint32_t bits) {
  switch (type) {
    case MatrixType::kF32:
      return std::bit_cast<float>(bits);
    case MatrixType::kF16:
      return HalfToFloat(bits);
    case MatrixType::kBf16:
      return Bf16ToFloat(bits);
    case MatrixType::kInt8:
      return static_cast<double>(bits) - (is_signed && bits >= 128 ? 256 : 0);
    default:
      return Decode(static_cast<SmallFloat>(type), bits);
  }
}

float Dot(const MatrixInstruction& instruction, Values a, Values b, float c) {
  if (instruction.type_a == MatrixType::kF32) {
    for (size_t k = 0; k < a.size(); ++k) {
      c = std::fma(static_cast<float>(a[k]), static_cast<float>(b[k]), c);
    }
  } else if (instruction.arch == Arch::kGfx942) {
    const size_t block = 128 / BitsOf(instruction.type_a);
    for (size_t k = 0; k < a.size(); k += block) {
      c = Gfx942Block(instruction, a.subspan(k, block), b.subspan(k, block), c);
    }
  } else {
    const size_t block = std::min(AssumedBlock(instruction.arch), instruction.k);
    for (size_t k = 0; k < a.size(); k += block) {
      c = AssumedBlockSum(a.subspan(k, block), b.subspan(k, block), c);
    }
  }
  return std::isnan(c) ? std::bit_cast<float>(kMatrixNan) : c;
}

void MultiplyPlainly(const MatrixInstruction& instruction, const MatrixOptions& options,
                     const MatrixRegisters& registers) {
  constexpr MatrixOperand kD = MatrixOperand::kAccumulator;
  const auto a = InputValues(instruction, options, registers, MatrixOperand::kA);
  const auto b = InputValues(instruction, options, registers, MatrixOperand::kB);
  const auto c = Gather(instruction, options, kD, registers.c);
  const size_t k = instruction.k;
  for (int r = 0; r < RegisterCount(instruction, options, kD); ++r) {
    for (int lane = 0; lane < LaneCount(instruction); ++lane) {
      const auto cell = CellAt(instruction, options, kD, lane, r);
      if (!cell) continue;
      const Values row = Values(a).subspan(cell->row * k, k);
      const Values column = Values(b).subspan(cell->column * k, k);
      const uint32_t start = c[(cell->column * instruction.m) + cell->row];
      registers.d[r][lane] =
          instruction.type_a == MatrixType::kInt8
              ? IntegerDot(row, column, start, options.clamp)
              : std::bit_cast<uint32_t>(Dot(instruction, row, column, std::bit_cast<float>(start)));
    }
  }
}

}  // namespace lockstep::sim
