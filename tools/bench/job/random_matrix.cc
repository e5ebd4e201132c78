#include "tools/bench/job/random_matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <tuple>
#include <utility>

#include "common/device/layout.h"
#include "conformance/gemm/problem.h"
#include "conformance/support/random.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;

// No layout mixes rows from different groups of this many.
constexpr int kRowGroup = 32;
constexpr int64_t kFewestGroups = 17;

DataType HeldAs(DataType type) { return type == DataType::kF4E2M1x2 ? DataType::kF8E4M3 : type; }

// The codes of a value and of its negative. Quantised operands fill their range; a few fp8 values
// are subnormal.
std::pair<uint32_t, uint32_t> DrawPair(DataType type, conformance::Random& random) {
  const auto codes = [type](double first, double second) {
    const HostTensor pair(HeldAs(type), {2}, std::array{first, second});
    return std::pair(pair.Bits(0), pair.Bits(1));
  };
  // FNUZ has its NaN where the others have minus zero.
  const auto both_signs = [&](double value) { return codes(value, value == 0 ? 0 : -value); };
  if (type == DataType::kF16 || type == DataType::kBf16)
    return both_signs(std::abs(random.Normal()));
  if (type == DataType::kI8) return both_signs(random.Integer(0, 127));
  if (type == DataType::kF4E2M1x2) return both_signs(conformance::E2m1Value(random.Integer(0, 7)));
  if (type == DataType::kF8E4M3 || type == DataType::kF8E4M3Fnuz) {
    const uint32_t code = 126 - std::lround(126 * std::pow(random.Uniform(0, 1), 3));
    return {code, code == 0 ? 0 : code | 0x80};
  }
  const double scale =
      type == DataType::kF32 ? random.Uniform(0x1p-8, 0x1p-6) : 127 + random.Integer(-4, -1);
  return codes(scale, scale);
}

}  // namespace

double TypicalSize(DataType fp8) { return fp8 == DataType::kF8E4M3Fnuz ? 128 : 256; }

HostTensor RandomMatrix(std::string_view name, DataType type, int64_t rows, int64_t columns,
                        int64_t distinct_elements) {
  // Values come in pairs of opposite sign, so that long sums do not drift.
  conformance::Random random(kSeed, name);
  std::array<uint32_t, 256> codes = {};
  for (size_t i = 0; i < codes.size(); i += 2)
    std::tie(codes[i], codes[i + 1]) = DrawPair(type, random);

  const int64_t groups = std::max(kFewestGroups, distinct_elements / (kRowGroup * columns)) | 1;
  HostTensor pattern(HeldAs(type),
                     {kRowGroup * std::min(groups, CeilDiv(rows, kRowGroup)), columns});
  std::mt19937_64 engine(random.Integer(0, std::numeric_limits<int32_t>::max()));
  for (int64_t first = 0; first < pattern.size(); first += 8) {
    const uint64_t choices = engine();
    for (int i = 0; i < 8; ++i) pattern.SetBits(first + i, codes[choices >> 8 * i & 0xFF]);
  }
  return Resized(std::move(pattern), {rows, columns});
}

}  // namespace lockstep::bench
