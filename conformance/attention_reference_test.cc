#include "conformance/attention_reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace lockstep::conformance {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;

// With a query of 2 and a scale of 0.5, the keys' weights are as 1 to 3 to 4.
KvHead ThreeKeys() { return {3, 1, 2, {0, std::log(3), std::log(4)}, {8, -8, 16, 0, 0, 2}}; }

TEST(AttentionReference, WeighsValuesBySoftmax) {
  const AttentionRow row = Attend({{2}}, ThreeKeys(), {.scale = 0.5});
  EXPECT_NEAR(row.output[0], 7, 1e-14);
  EXPECT_NEAR(row.output[1], 0, 1e-14);
  EXPECT_NEAR(row.output_magnitude[1], 2, 1e-14);
  EXPECT_DOUBLE_EQ(row.lse, std::log(8));
}

TEST(AttentionReference, AlignsTheCausalMaskAtTheEnd) {
  const AttentionOptions causal = {.scale = 0.5, .causal = true};
  EXPECT_THAT(Attend({{2}, 0, 2}, ThreeKeys(), causal).output,
              ElementsAre(DoubleEq(14), DoubleEq(-2)));
  EXPECT_EQ(Attend({{2}, 1, 2}, ThreeKeys(), causal).keys_seen, 3);
  EXPECT_EQ(Attend({{2}, 4, 7}, ThreeKeys(), causal).keys_seen, 1);
}

TEST(AttentionReference, GivesZeroAndMinusInfinityWithoutKeys) {
  const AttentionRow row = Attend({{2}, 3, 7}, ThreeKeys(), {.causal = true});
  EXPECT_THAT(row.output, ElementsAre(0, 0));
  EXPECT_EQ(row.lse, -std::numeric_limits<double>::infinity());
  EXPECT_EQ(OutputBound(row, 0, {0x1p-8, 0x1p-8}), 0);
}

TEST(AttentionReference, CopesWithVeryNegativeLogits) {
  const AttentionRow row = Attend({{100}}, {2, 1, 1, {-100, -100}, {0.25, 0.75}}, {});
  EXPECT_DOUBLE_EQ(row.output[0], 0.5);
  EXPECT_DOUBLE_EQ(row.lse, -10000 + std::numbers::ln2);
}

TEST(AttentionReference, BoundIsReachedByTheWorstRoundings) {
  // Two equal weights on opposite values; one is rounded up and the other down.
  constexpr double kRoundoff = 0x1p-8;
  const AttentionRow row = Attend({{0}}, {2, 1, 1, {0, 0}, {1, -1}}, {});
  const double worst = ((1 + kRoundoff) - (1 - kRoundoff)) / 2;
  const double bound = OutputBound(row, 0, {.probability = kRoundoff});
  EXPECT_GE(bound, worst);
  EXPECT_LE(bound, 1.01 * worst);
}

}  // namespace
}  // namespace lockstep::conformance
