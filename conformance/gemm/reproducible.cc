#include "conformance/gemm/reproducible.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "common/device/layout.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

constexpr int kBlock = 128;
constexpr int kRun = 8;
constexpr int kChains = 16;
constexpr int kLongestSingleChain = 64;
constexpr int kMeasuredBlocks = 2;

struct Row {
  Row(const ScaledRows& rows, int64_t row)
      : values(std::span(rows.values).subspan(row * rows.depth, rows.depth)),
        scales(rows.scales.data() + row * CeilDiv(rows.depth, ScaledRows::kScaleDepth)) {}

  double Scale(int64_t k) const { return scales[k / ScaledRows::kScaleDepth]; }

  std::span<const double> values;
  const double* scales;
};

using Digits = std::array<int16_t, kBlock>;

struct Block {
  std::array<Digits, 3> digits = {};
  Digits least_magnitudes = {};
  float unit = 0;
};

Block Slice(const Row& row, int64_t first, bool has_own_scale) {
  const auto scale = static_cast<float>(has_own_scale ? row.Scale(first) : 1);
  std::array<float, kBlock> values = {};
  float largest = 0;
  for (int64_t k = first; k < std::min(first + kBlock, std::ssize(row.values)); ++k) {
    const auto value = static_cast<float>(row.values[k] * (has_own_scale ? 1 : row.Scale(k)));
    if (!std::isfinite(value)) return {.unit = NAN};
    values[k - first] = value;
    largest = std::max(largest, std::abs(value));
  }
  if (largest == 0) return {.unit = 0 * scale};
  int exponent = 0;
  if (std::frexp(largest, &exponent) >= 255.0 / 256) ++exponent;
  Block block = {.unit = static_cast<float>(std::ldexp(double{scale}, exponent - 11))};
  if (std::abs(block.unit) < 0x1p-63 || std::abs(block.unit) > 0x1p48) return {.unit = NAN};
  const double to_integers = std::ldexp(1, 23 - exponent);
  for (int i = 0; i < kBlock; ++i) {
    auto rest = static_cast<int>(std::nearbyint(values[i] * to_integers));
    for (int place = 2; place >= 0; --place) {
      block.digits[place][i] = static_cast<int16_t>(((rest + 128) & 255) - 128);
      rest = (rest - block.digits[place][i]) / 256;
    }
    block.least_magnitudes[i] = static_cast<int16_t>(std::max(std::abs(block.digits[0][i]) - 1, 0));
  }
  return block;
}

// [row][block]
std::vector<Block> SliceAll(const ScaledRows& rows) {
  std::vector<Block> blocks;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t k = 0; k < rows.depth; k += kBlock)
      blocks.push_back(Slice(Row(rows, row), k, rows.scales_whole_blocks));
  }
  return blocks;
}

[[gnu::always_inline]] inline int Dot(const Digits& x, const Digits& y) {
  int sum = 0;
  for (int i = 0; i < kBlock; ++i) sum += x[i] * y[i];
  return sum;
}

// NaN if the digits cannot vouch for the result.
LOCKSTEP_WITH_FMA float SumOfDigits(std::span<const Block> a, std::span<const Block> b, int64_t k) {
  if (k == 0) return 0;
  const int64_t threshold =
      72 + (72 << 15) * std::min<int64_t>(k + 4, kBlock) / std::min<int64_t>(k, 2048);
  float sum = 0;
  float margin = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const auto& [x0, x1, x2] = a[i].digits;
    const auto& [y0, y1, y2] = b[i].digits;
    const auto upper = static_cast<float>(256 * Dot(x0, y0) + Dot(x0, y1) + Dot(x1, y0));
    const float of_block =
        upper + static_cast<float>(Dot(x0, y2) + Dot(x1, y1) + Dot(x2, y0)) / 256;
    const float least =
        i < kMeasuredBlocks
            ? static_cast<float>(256 * Dot(a[i].least_magnitudes, b[i].least_magnitudes))
            : std::abs(of_block);
    const float units = a[i].unit * b[i].unit;
    sum = std::fma(of_block, units, sum);
    margin = std::fma(least - static_cast<float>(threshold), std::abs(units), margin);
  }
  return margin >= 0 && std::isfinite(margin) && std::isfinite(sum) ? sum : NAN;
}

LOCKSTEP_WITH_FMA float ExactSum(const Row& a, const Row& b) {
  const int64_t depth = std::ssize(a.values);
  const int count = depth > kLongestSingleChain ? kChains : 1;
  std::array<double, kChains> chains = {};
  for (int64_t first = 0; first < depth; first += kRun) {
    double of_run = 0;
    for (int64_t k = first; k < std::min(first + kRun, depth); ++k)
      of_run += a.values[k] * b.values[k];
    double& chain = chains[first / kRun % count];
    chain = std::fma(of_run, a.Scale(first) * b.Scale(first), chain);
  }
  for (int distance = count / 2; distance > 0; distance /= 2) {
    for (int i = 0; i < distance; ++i) chains[i] += chains[i + distance];
  }
  return static_cast<float>(chains[0]);
}

}  // namespace

ReproducibleProduct ReproducibleSums(const ScaledRows& a, const ScaledRows& b) {
  const std::vector<Block> left = SliceAll(a);
  const std::vector<Block> right = SliceAll(b);
  const int64_t blocks = CeilDiv(a.depth, kBlock);
  ReproducibleProduct product;
  for (int64_t row = 0; row < a.count; ++row) {
    for (int64_t column = 0; column < b.count; ++column) {
      const float sum = SumOfDigits(std::span(left).subspan(row * blocks, blocks),
                                    std::span(right).subspan(column * blocks, blocks), a.depth);
      product.values.push_back(std::isnan(sum) ? ExactSum(Row(a, row), Row(b, column)) : sum);
      product.exact_sums += std::isnan(sum) ? 1 : 0;
    }
  }
  return product;
}

}  // namespace lockstep::conformance
