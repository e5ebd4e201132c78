#include "common/ops/gdn/gates.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace lockstep::gdn {
namespace {

constexpr double kStep = std::numeric_limits<float>::epsilon();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Rounding x log2(e) costs exp(x) an error in proportion to x.
TEST(GdnGates, KeepTheirRelativePrecisionFarFromZero) {
  for (int i = -8000; i <= 8000; ++i) {
    const float x = static_cast<float>(i) * 0.01F;
    const double error = (3 + std::abs(x)) * kStep;
    EXPECT_NEAR(Sigmoid(x) * (1 + std::exp(-double{x})), 1, error) << x;
    EXPECT_NEAR(Softplus(x) / std::log1p(std::exp(double{x})), 1, error) << x;
  }
}

TEST(GdnGates, ReachTheirLimits) {
  EXPECT_EQ(Sigmoid(-kInfinity), 0);
  EXPECT_EQ(Sigmoid(kInfinity), 1);
  EXPECT_EQ(Softplus(-kInfinity), 0);
  EXPECT_EQ(Softplus(3e38F), 3e38F);
  EXPECT_TRUE(std::isnan(Sigmoid(NAN)) && std::isnan(Softplus(NAN)));
}

TEST(GdnGates, LogDecayIsLinearAboveTheThreshold) {
  EXPECT_EQ(LogDecay(3, 0, 2, 0.5F, 5), -3);
  EXPECT_FLOAT_EQ(LogDecay(2, 1, 2, 0.5F, 5), -std::exp(1.0F) * std::log1p(std::exp(4.0F)) / 2);
}

TEST(GdnGates, InverseRootIsWithinAStepForEverySquaredLength) {
  for (int i = -2000; i < 12800; ++i) {
    const float x = std::exp2(static_cast<float>(i) / 100);
    EXPECT_NEAR(InverseRoot(x) * std::sqrt(double{x}), 1, kStep) << x;
  }
}

}  // namespace
}  // namespace lockstep::gdn
