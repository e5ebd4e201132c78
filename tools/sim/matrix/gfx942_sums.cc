#include "tools/sim/matrix/gfx942_sums.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tools/sim/lanes.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/model.h"
#include "tools/sim/matrix/panel.h"
#include "tools/sim/matrix/simd.h"

namespace lockstep::sim {
namespace {

using simd::As;
using simd::Floats;
using simd::FloorShift;
using simd::Ints;
using simd::kWidth;
using simd::Load;
using simd::Max;
using simd::Shorts;
using simd::Splat;
using simd::Store;
using simd::ToFloats;
using simd::Truncate;
using simd::Words;

constexpr int kMaxDepth = 32;

// Between these exponents no float below overflows, or loses a bit that counts to underflow. An
// output that leaves them is marked by the sign bit of `unsafe`, and computed again by Dot().
// (Given whole masks, clang emits masked stores, which AMD's CPUs run very slowly.)
constexpr int kLowest = -94;
constexpr int kHighest = 120;

// Stand-ins that keep a zero out of the alignment, and put infinity and NaN above kHighest.
constexpr int kZeroExponent = -1000;
constexpr int kSpecialExponent = 2000;

// A line of exponents holds int16 pairs, for an even k and the next.
using Exponents = std::array<Line<uint32_t>, kMaxDepth / 2>;

Ints ExponentField(Floats x) { return As<Ints>((As<Words>(x) << 1) >> 24); }
Floats PowerOfTwo(Ints exponent) { return As<Floats>(As<Words>(exponent + 127) << 23); }

void FindExponents(const Panel<float>& panel, int lines, int minimum, Exponents& exponents) {
  const auto exponent = [minimum](const float* values) {
    const auto x = Load<Floats>(values);
    const Ints field = ExponentField(x);
    const Ints finite = x == 0 ? Splat(kZeroExponent) : Max(field - 127, Splat(minimum));
    return As<Words>(field == 0xFF ? Splat(kSpecialExponent) : finite);
  };
  for (int line = 0; line < lines; line += 2) {
    for (int place = 0; place < kStrip; place += kWidth) {
      Store(&exponents[line / 2][place],
            (exponent(&panel[line][place]) & 0xFFFF) | (exponent(&panel[line + 1][place]) << 16));
    }
  }
}

// One row of A or eight columns of B, from some k on.
struct Slice {
  const Line<float>* values;
  const Line<uint32_t>* exponents;
  int place;

  [[nodiscard]] Slice Skip(int k) const { return {values + k, exponents + (k / 2), place}; }
};

struct AlignedSum {
  Words value;  // Signed, in units of 2^(exponent - 24).
  Ints exponent;
};

template <int kBlock>
Words CutAndAdd(Slice a, Slice b, int first, Ints exponent) {
  const Floats scale = PowerOfTwo(24 - exponent);
  Words sum = {};
#pragma GCC unroll 8
  for (int k = first; k < kBlock; k += kBlock / 8) {
    sum += Truncate(Splat(a.values[k][a.place]) * Load<Floats>(&b.values[k][b.place]) * scale);
  }
  return sum;
}

template <int kBlock>
AlignedSum SumProducts(Slice a, Slice b, Ints& unsafe) {
  const auto exponents = [&](int pair) {
    return As<Shorts>(Splat(a.exponents[pair][a.place])) +
           Load<Shorts>(&b.exponents[pair][b.place]);
  };
  Shorts largest = exponents(0);
#pragma GCC unroll 8
  for (int pair = 1; pair < kBlock / 2; ++pair) largest = Max(largest, exponents(pair));
  Ints even = simd::LowHalves(As<Words>(largest));
  Ints odd = simd::HighHalves(As<Words>(largest));
  if constexpr (kBlock == 8) {
    const Ints top = Max(even, odd);
    unsafe |= (top - kLowest) & ((kZeroExponent / 2) - top);
    const Ints exponent = Max(top, Splat(kLowest));
    return {CutAndAdd<kBlock>(a, b, 0, exponent), exponent};
  } else {
    // No fp8 product is below kLowest but zero.
    even = Max(even, Splat(kLowest));
    odd = Max(odd, Splat(kLowest));
    const Ints exponent = Max(even, odd);
    return {FloorShift(CutAndAdd<kBlock>(a, b, 0, even), exponent - even) +
                FloorShift(CutAndAdd<kBlock>(a, b, 1, odd), exponent - odd),
            exponent};
  }
}

// whole + fraction / 256, floored to 32 significant bits and rounded to a float.
Floats Round(Words whole, Words fraction) {
  const Words magnitude = whole ^ As<Words>(As<Ints>(whole) >> 31);
  // 2^(the number of bits that the floor clears).
  const auto leading = As<Words>(ToFloats(As<Ints>((magnitude >> 23) | 1))) & 0x7F800000;
  const Words low = (((whole << 8) & 0xFF00) | fraction) & -Truncate(As<Floats>(leading));
  // Both parts are exact as floats, so this is the only rounding.
  return simd::Fma(ToFloats(As<Ints>(low)), Splat(0x1p-8F), ToFloats(As<Ints>(whole & ~0xFFU)));
}

template <int kBlock>
Floats AddToAccumulator(AlignedSum sum, Floats c, Ints& unsafe) {
  const Ints true_exponent = ExponentField(c) - 127;
  const Ints c_exponent = Max(true_exponent, Splat(kLowest));
  const Ints exponent = Max(sum.exponent, c_exponent);
  unsafe |= (kHighest - exponent) | ((true_exponent - kLowest) & (c != 0));

  Words c_part = FloorShift(Truncate(c * PowerOfTwo(24 - c_exponent)), exponent - c_exponent);
  if constexpr (kBlock == 16) c_part &= As<Words>(exponent - c_exponent < 26);

  // The sum keeps eight more bits than C.
  const Ints shift = exponent - sum.exponent;
  const Ints kept = simd::Min(shift, Splat(8));
  const Words fraction = (FloorShift(sum.value, shift - kept) << As<Words>(8 - kept)) & 0xFF;
  return Round(FloorShift(sum.value, shift) + c_part, fraction) * PowerOfTwo(exponent - 24);
}

[[gnu::noinline]] Floats Recompute(const MatrixInstruction& instruction, Slice a, Slice b, Floats c,
                                   Floats d, Ints unsafe) {
  const size_t depth = instruction.k;
  std::array<double, kMaxDepth> row = {};
  std::array<double, kMaxDepth> column = {};
  for (size_t k = 0; k < depth; ++k) row[k] = a.values[k][a.place];
  for (int i = 0; i < kWidth; ++i) {
    if (unsafe[i] >= 0) continue;
    for (size_t k = 0; k < depth; ++k) column[k] = b.values[k][b.place + i];
    d[i] = Dot(instruction, std::span(row).first(depth), std::span(column).first(depth), c[i]);
  }
  return d;
}

template <int kBlock>
void AccumulateTile(const MatrixInstruction& instruction, Slice a, Slice b, const Tile& tile) {
  constexpr int kVectors = Tile::kRows * kStrip / kWidth;
  const auto row = [&](int v) { return Slice{a.values, a.exponents, a.place + (v / 2)}; };
  const auto columns = [&](int v) { return Slice{b.values, b.exponents, v % 2 * kWidth}; };
  const auto output = [&](int v) { return tile.Row(v / 2) + columns(v).place; };

  std::array<Floats, kVectors> d;
  std::array<Ints, kVectors> unsafe;
  std::array<AlignedSum, kVectors> sums;
  for (int v = 0; v < kVectors; ++v) {
    d[v] = Load<Floats>(output(v));
    unsafe[v] = Ints{};
  }
  // Two short loops overlap better in the CPU than one long chain.
  for (int k = 0; k < instruction.k; k += kBlock) {
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = SumProducts<kBlock>(row(v).Skip(k), columns(v).Skip(k), unsafe[v]);
    }
    for (int v = 0; v < kVectors; ++v) d[v] = AddToAccumulator<kBlock>(sums[v], d[v], unsafe[v]);
  }
  for (int v = 0; v < kVectors; ++v) {
    if (simd::Any(unsafe[v] < 0)) {
      d[v] = Recompute(instruction, row(v), columns(v), Load<Floats>(output(v)), d[v], unsafe[v]);
    }
    Store(output(v), d[v]);
  }
}

}  // namespace

void AccumulateGfx942(const MatrixInstruction& instruction, const Panel<float>& a,
                      const Panel<float>& b, Lanes* d) {
  const int k = instruction.k;
  const int lines = k * instruction.n / kStrip;
  Exponents a_exponents;
  Exponents b_exponents;
  FindExponents(a, lines, MinimumExponent(instruction.type_a), a_exponents);
  FindExponents(b, lines, MinimumExponent(instruction.type_b), b_exponents);
  const auto accumulate = BitsOf(instruction.type_a) == 8 ? AccumulateTile<16> : AccumulateTile<8>;
  ForEachTile(instruction, d, [&](const Tile& tile) {
    accumulate(instruction, Slice{a.data(), a_exponents.data(), tile.row}.Skip(tile.strip_a * k),
               Slice{b.data(), b_exponents.data(), 0}.Skip(tile.strip_b * k), tile);
  });
}

}  // namespace lockstep::sim
