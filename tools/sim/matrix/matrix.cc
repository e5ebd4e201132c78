#include "tools/sim/matrix/matrix.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/gfx942_sums.h"
#include "tools/sim/matrix/model.h"
#include "tools/sim/matrix/panel.h"
#include "tools/sim/matrix/simd.h"

namespace lockstep::sim {
namespace {

using simd::As;
using simd::Floats;
using simd::Ints;
using simd::kWidth;
using simd::Load;
using simd::Splat;
using simd::Store;
using simd::Words;

// A tile as vectors, two to a row. Loops over them are unrolled to keep them in registers.
constexpr int kTileVectors = Tile::kRows * kStrip / kWidth;

template <typename Vector>
using TileSums = std::array<Vector, kTileVectors>;

int PlaceOf(int v) { return v % 2 * kWidth; }
uint32_t* Output(const Tile& tile, int v) { return tile.Row(v / 2) + PlaceOf(v); }

template <typename Vector, typename T, typename MultiplyAdd>
[[gnu::always_inline]] inline void AddProducts(const Line<T>* a, const Line<T>* b, int row,
                                               int lines, TileSums<Vector>& sums,
                                               MultiplyAdd multiply_add) {
#pragma GCC unroll 2
  for (int k = 0; k < lines; ++k) {
#pragma GCC unroll 8
    for (int v = 0; v < kTileVectors; ++v) {
      sums[v] = multiply_add(Splat(a[k][row + (v / 2)]), Load<Vector>(&b[k][PlaceOf(v)]), sums[v]);
    }
  }
}

// Which NaN the host's arithmetic gives depends on its CPU.
Words WithMatrixNan(Floats x) {
  return As<Ints>(As<Words>(x) & 0x7FFFFFFF) > 0x7F800000 ? Splat(kMatrixNan) : As<Words>(x);
}

// kChain: one FMA chain that starts from C. Otherwise a chain from zero for each block.
template <bool kChain>
void AccumulateFloats(const MatrixInstruction& instruction, const Panel<float>& a,
                      const Panel<float>& b, Lanes* d) {
  const int depth = instruction.k;
  const int block = std::min(AssumedBlock(instruction.arch), depth);
  ForEachTile(instruction, d, [&](const Tile tile) {
    for (int k = 0; k < depth; k += block) {
      TileSums<Floats> sums;
#pragma GCC unroll 8
      for (int v = 0; v < kTileVectors; ++v) {
        sums[v] = kChain ? Load<Floats>(Output(tile, v)) : Floats{};
      }
      AddProducts(&a[(tile.strip_a * depth) + k], &b[(tile.strip_b * depth) + k], tile.row, block,
                  sums, [](Floats x, Floats y, Floats sum) { return simd::Fma(x, y, sum); });
#pragma GCC unroll 8
      for (int v = 0; v < kTileVectors; ++v) {
        uint32_t* output = Output(tile, v);
        Store(output, WithMatrixNan(kChain ? sums[v] : Load<Floats>(output) + sums[v]));
      }
    }
  });
}

Words AddSaturating(Words a, Words b) {
  const Words sum = a + b;
  return As<Ints>((a ^ sum) & (b ^ sum)) < 0 ? (a >> 31) + 0x7FFFFFFF : sum;
}

// Comes after A, B and the scales have been read, since D may overlap them.
void CopyCToD(const MatrixInstruction& instruction, const MatrixRegisters& registers) {
  if (registers.d == registers.c) return;
  std::memmove(registers.d, registers.c,
               sizeof(Lanes) * RegisterCount(instruction, {}, MatrixOperand::kAccumulator));
}

void MultiplyIntegers(const MatrixInstruction& instruction, const MatrixOptions& options,
                      const MatrixRegisters& registers) {
  Panel<uint32_t> a;
  Panel<uint32_t> b;
  UnpackIntegers(instruction, !IsWmma(instruction) || options.signed_a, registers.a, a);
  UnpackIntegers(instruction, !IsWmma(instruction) || options.signed_b, registers.b, b);
  CopyCToD(instruction, registers);
  const int lines = instruction.k / 2;
  const bool clamp = options.clamp;
  ForEachTile(instruction, registers.d, [&](const Tile tile) {
    const int first_a = tile.strip_a * lines;
    const int first_b = tile.strip_b * lines;
    TileSums<Words> sums = {};
    AddProducts(&a[first_a], &b[first_b], tile.row, lines, sums,
                [](Words x, Words y, Words sum) { return sum + simd::PairDot(x, y); });
#pragma GCC unroll 8
    for (int v = 0; v < kTileVectors; ++v) {
      const auto c = Load<Words>(Output(tile, v));
      Store(Output(tile, v), clamp ? AddSaturating(c, sums[v]) : c + sums[v]);
    }
  });
}

void MultiplyFloats(const MatrixInstruction& instruction, const MatrixOptions& options,
                    const MatrixRegisters& registers) {
  Panel<float> a;
  Panel<float> b;
  UnpackFloats(instruction, TypeOfA(instruction, options), instruction.m, registers.a, a);
  UnpackFloats(instruction, TypeOfB(instruction, options), instruction.n, registers.b, b);
  const auto scale = [&](int extent, const Lanes* scales, int select, Panel<float>& panel) {
    return scales == nullptr || ApplyScales(instruction, extent, *scales, select, panel);
  };
  if (instruction.scaled && !(scale(instruction.m, registers.scale_a, options.scale_select_a, a) &&
                              scale(instruction.n, registers.scale_b, options.scale_select_b, b))) {
    MultiplyPlainly(instruction, options, registers);
    return;
  }
  CopyCToD(instruction, registers);
  if (instruction.type_a == MatrixType::kF32) {
    AccumulateFloats<true>(instruction, a, b, registers.d);
  } else if (instruction.arch == Arch::kGfx942) {
    AccumulateGfx942(instruction, a, b, registers.d);
  } else {
    AccumulateFloats<false>(instruction, a, b, registers.d);
  }
}

}  // namespace

void Multiply(const MatrixInstruction& instruction, const MatrixOptions& options,
              const MatrixRegisters& registers) {
  if (instruction.type_a == MatrixType::kInt8) {
    MultiplyIntegers(instruction, options, registers);
  } else {
    MultiplyFloats(instruction, options, registers);
  }
}

}  // namespace lockstep::sim
