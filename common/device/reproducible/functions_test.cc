#include "common/device/reproducible/functions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

namespace lockstep::reproducible {
namespace {

uint32_t Bits(float value) { return std::bit_cast<uint32_t>(std::isnan(value) ? NAN : value); }

// Every 1021st float, which covers all exponents of both signs.
template <typename Body>
void ForManyFloats(const Body& body) {
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 1021) body(std::bit_cast<float, uint32_t>(bits));
}

std::vector<float> EdgeValues() {
  std::vector<float> values;
  for (const float size : {0.0F, 0x1p-149F, 0x3p-149F, FLT_MIN, 1 - 0x1p-24F, 1.0F, 1 + 0x1p-23F,
                           2.0F, 3.0F, 6.0F, FLT_MAX, INFINITY, NAN}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

// In units of 2^-23 of the true value, over the floats from `low` to `high`.
template <typename Ours, typename Exact>
double WorstError(const Ours& ours, const Exact& exact, float low, float high) {
  double worst = 0;
  ForManyFloats([&](float x) {
    if (std::isnan(x) || x < low || x > high) return;
    const double truth = exact(double{x});
    const double error = std::abs(ours(x) - truth) / std::max<double>(std::abs(truth), FLT_MIN);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error * 0x1p23);
  });
  return worst;
}

TEST(Divide, IsCorrectlyRounded) {
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  ForManyFloats([&](float n) {
    const auto d = std::bit_cast<float, uint32_t>(engine());
    ASSERT_EQ(Bits(Divide(n, d)), Bits(n / d)) << n << " / " << d;
    ASSERT_EQ(Bits(Divide(1, n)), Bits(1 / n)) << n;
  });
  for (const float n : EdgeValues()) {
    for (const float d : EdgeValues())
      EXPECT_EQ(Bits(Divide(n, d)), Bits(n / d)) << n << " / " << d;
  }
}

TEST(Divide, RoundsSubnormalTiesToEven) {
  for (int odd = 1; odd < 2000; odd += 2) {
    for (int factor = 1; factor < 200; ++factor) {
      const float n = 0x1p-149F * static_cast<float>(odd * factor);
      const auto d = static_cast<float>(2 * factor);
      ASSERT_EQ(Bits(Divide(n, d)), Bits(n / d)) << odd << ", " << factor;
    }
  }
}

TEST(Exp2, IsAccurate) {
  EXPECT_LE(WorstError(Exp2, [](double x) { return std::exp2(x); }, -126, 127), 1);
  for (int n = -126; n <= 127; ++n) EXPECT_EQ(Exp2(static_cast<float>(n)), std::ldexp(1.0F, n));
  EXPECT_EQ(Bits(Exp2(-INFINITY)), 0);
  EXPECT_EQ(Bits(Exp2(-126.6F)), 0);
  EXPECT_EQ(Exp2(INFINITY), INFINITY);
  EXPECT_TRUE(std::isnan(Exp2(NAN)));
}

TEST(Log2, IsAccurate) {
  EXPECT_LE(WorstError(Log2, [](double x) { return std::log2(x); }, 0x1p-149F, FLT_MAX), 2);
  for (int n = -149; n <= 127; ++n) EXPECT_EQ(Log2(std::ldexp(1.0F, n)), n);
  EXPECT_EQ(Log2(0), -INFINITY);
  EXPECT_EQ(Log2(INFINITY), INFINITY);
  EXPECT_TRUE(std::isnan(Log2(-1)));
}

TEST(OfTurns, IsAccurate) {
  ForManyFloats([](float turns) {
    if (!(std::abs(turns) < 1000)) return;
    const double angle = 2 * std::numbers::pi * turns;
    ASSERT_NEAR(OfTurns(turns).sine, std::sin(angle), 0x1p-23) << turns;
    ASSERT_NEAR(OfTurns(turns).cosine, std::cos(angle), 0x1p-23) << turns;
  });
}

}  // namespace
}  // namespace lockstep::reproducible
