#include "tools/sim/matrix/panel.h"

#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

#include "tools/sim/lanes.h"
#include "tools/sim/matrix/instructions.h"
#include "tools/sim/matrix/lane_map.h"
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
using enum MatrixType;

constexpr uint32_t kSign = 0x80000000;

// `code` has the element in its top bits, above anything.
template <MatrixType kType>
Floats WidenSmall(Words code) {
  constexpr bool kFnuz = kType == kE4m3Fnuz || kType == kE5m2Fnuz;
  constexpr int kBits = BitsOf(kType);
  constexpr int kFraction = kType == kE2m1                                             ? 1
                            : (kType == kE4m3 || kType == kE4m3Fnuz || kType == kE2m3) ? 3
                                                                                       : 2;
  constexpr int kExponent = kBits - 1 - kFraction;
  constexpr int kBias = (1 << (kExponent - 1)) - (kFnuz ? 0 : 1);
  constexpr int kLowest = 23 - kFraction;
  constexpr auto kSmallestNormal = std::bit_cast<float>((128 - kBias) << 23);

  const Words fields = (code >> (8 - kExponent)) & (((1U << (kBits - 1)) - 1) << kLowest);
  // Read as a normal number, a subnormal is too large by what it lacks of the smallest normal.
  const auto normal = As<Floats>(fields + ((127U - kBias) << 23));
  const Floats magnitude =
      simd::Min(normal, simd::Fma(normal, Splat(2.0F), Splat(-kSmallestNormal)));
  Words bits = As<Words>(magnitude) | (code & kSign);
  if constexpr (kFnuz) {
    bits |= As<Words>((code >> 24) == 0x80);
  } else if constexpr (kBits == 8) {
    constexpr int kLargest = kType == kE4m3 ? 0x7E : 0x7B;
    bits |= As<Words>(As<Ints>(fields) > (kLargest << kLowest)) & 0x7F800000;
  }
  return As<Floats>(bits);
}

// Widens the fewest registers that hold whole elements, for eight lanes.
template <MatrixType kType>
void Widen(const Lanes* registers, int lane, Line<float>* lines, int place) {
  const auto word = [&](int r) { return Load<Words>(&registers[r][lane]); };
  if constexpr (kType == kF32) {
    Store(&lines[0][place], word(0));
  } else if constexpr (kType == kBf16) {
    const Words pairs = word(0);
    Store(&lines[0][place], pairs << 16);
    Store(&lines[1][place], pairs & 0xFFFF0000);
  } else if constexpr (kType == kF16) {
    const simd::FloatPair pair = simd::WidenHalves(word(0));
    Store(&lines[0][place], pair.low);
    Store(&lines[1][place], pair.high);
  } else {
    constexpr int kBits = BitsOf(kType);
    constexpr int kElements = std::lcm(kBits, 32) / kBits;
#pragma GCC unroll 16
    for (int e = 0; e < kElements; ++e) {
      const int last = ((e + 1) * kBits) - 1;
      const int used = (last % 32) + 1;
      Words code = word(last / 32) << (32 - used);
      if (used < kBits) code |= word((last / 32) - 1) >> used;
      Store(&lines[e][place], WidenSmall<kType>(code));
    }
  }
}

template <MatrixType kType>
void Unpack(const MatrixInstruction& instruction, int extent, const Lanes* registers,
            Panel<float>& panel) {
  constexpr int kRegisters = std::lcm(BitsOf(kType), 32) / 32;
  constexpr int kElements = kRegisters * 32 / BitsOf(kType);
  const Deal deal = InputDeal(instruction, kType);
  const int n = instruction.n;
  const int k = instruction.k;
  const int elements = extent * k / LaneCount(instruction);
  for (int group = 0; group < deal.groups; ++group) {
    for (int first = 0; first < n; first += kStrip) {
      const int lane = (group * n) + first;
      const Lanes* from = registers;
      for (int e = 0; e < elements; e += kElements, from += kRegisters) {
        Line<float>* lines = &panel[(first / kStrip * k) + deal.Index(group, e)];
        Widen<kType>(from, lane, lines, 0);
        Widen<kType>(from, lane + kWidth, lines, kWidth);
      }
    }
  }
}

}  // namespace

void UnpackFloats(const MatrixInstruction& instruction, MatrixType type, int extent,
                  const Lanes* registers, Panel<float>& panel) {
  // In the order of MatrixType.
  static constexpr std::array kUnpack = {
      Unpack<kE4m3>, Unpack<kE5m2>, Unpack<kE4m3Fnuz>, Unpack<kE5m2Fnuz>, Unpack<kE2m3>,
      Unpack<kE3m2>, Unpack<kE2m1>, Unpack<kF16>,      Unpack<kBf16>,     Unpack<kF32>};
  kUnpack.at(static_cast<int>(type))(instruction, extent, registers, panel);
}

bool ApplyScales(const MatrixInstruction& instruction, int extent, const Lanes& scales, int select,
                 Panel<float>& panel) {
  // Values lie in [2^-16, 2^16). The smallest scale leaves them exact, as subnormals.
  constexpr int kLargestSafe = 127 + 112;
  const int k = instruction.k;
  for (int index = 0; index < extent; index += kWidth) {
    for (int block = 0; block < k / kScaleBlock; ++block) {
      const ScalePlace place = PlaceOfScale(instruction, extent, select, index, block);
      const auto code = As<Ints>((Load<Words>(&scales[place.lane]) >> (8 * place.byte)) & 0xFF);
      const Ints is_nan = code == 0xFF;
      if (simd::Any((code > kLargestSafe) & ~is_nan)) return false;
      const auto scale = As<Floats>(simd::Max(code << 23, Splat(1 << 22)) | is_nan);
      Line<float>* lines = &panel[(index / kStrip * k) + (block * kScaleBlock)];
#pragma GCC unroll 8
      for (int i = 0; i < kScaleBlock; ++i) {
        float* values = &lines[i][index % kStrip];
        Store(values, Load<Floats>(values) * scale);
      }
    }
  }
  return true;
}

void UnpackIntegers(const MatrixInstruction& instruction, bool is_signed, const Lanes* registers,
                    Panel<uint32_t>& panel) {
  const int n = instruction.n;
  const int groups = InputDeal(instruction, kInt8).groups;
  const int count = n * instruction.k / 4 / LaneCount(instruction);
  const uint32_t keep = is_signed ? 0xFFFFFFFF : 0x00FF00FF;
  const auto high_bytes = [keep](Words x) { return As<Words>(As<simd::Shorts>(x) >> 8) & keep; };
  Line<uint32_t>* lines = panel.data();
  for (int first = 0; first < n; first += kStrip) {
    for (int group = 0; group < groups; ++group) {
      for (int r = 0; r < count; ++r, lines += 2) {
        for (int place = 0; place < kStrip; place += kWidth) {
          const auto word = Load<Words>(&registers[r][(group * n) + first + place]);
          Store(&lines[0][place], high_bytes(word << 8));
          Store(&lines[1][place], high_bytes(word));
        }
      }
    }
  }
}

}  // namespace lockstep::sim
