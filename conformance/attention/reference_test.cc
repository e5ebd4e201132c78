#include "conformance/attention/reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <set>
#include <utility>
#include <vector>

#include "conformance/attention/pairwise.h"

namespace lockstep::conformance {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;

// With a query of 2 and a scale of 0.5, the keys' weights are as 1 to 3 to 4.
KvHead ThreeKeys() { return {3, 1, 2, {0, std::log(3), std::log(4)}, {8, -8, 16, 0, 0, 2}}; }

TEST(AttentionReference, WeighsValuesBySoftmax) {
  const AttentionRow row = Attend({{2}}, ThreeKeys(), {.sm_scale = 0.5});
  EXPECT_NEAR(row.output[0], 7, 1e-14);
  EXPECT_NEAR(row.output[1], 0, 1e-14);
  EXPECT_NEAR(row.output_magnitude[1], 2, 1e-14);
  EXPECT_DOUBLE_EQ(row.lse, std::log(8));
}

TEST(AttentionReference, AlignsTheCausalMaskAtTheEnd) {
  const AttentionProblem causal = {.causal = true, .sm_scale = 0.5};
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
  const AttentionRow row = Attend({{100}}, {2, 1, 1, {-100, -100}, {0.25, 0.75}}, {.sm_scale = 1});
  EXPECT_DOUBLE_EQ(row.output[0], 0.5);
  EXPECT_DOUBLE_EQ(row.lse, -10000 + std::numbers::ln2);
}

TEST(AttentionReference, MasksByWindowAndBits) {
  const auto weight = [](const AttentionQuery& query, AttentionProblem problem) {
    problem.sm_scale = 0.5;
    return std::exp(Attend(query, ThreeKeys(), problem).lse);
  };
  EXPECT_DOUBLE_EQ(weight({{2}, 0, 2}, {.window_left = 0}), 3 + 4);
  EXPECT_DOUBLE_EQ(weight({{2}, 0, 2}, {.causal = true, .window_left = 0}), 3);
  // The third query's bits are 6, 7 and 8.
  const std::vector<uint8_t> bits = {0b0100'0101, 1};
  EXPECT_DOUBLE_EQ(weight({{2}, 0, 3, bits}, {.causal = true}), 1 + 4);
  EXPECT_DOUBLE_EQ(weight({{2}, 2, 3, bits}, {.window_left = 1}), 4);
}

TEST(AttentionReference, AddsTheBiasAndThenCaps) {
  EXPECT_EQ(AlibiSlope(0, 6), 0x1p-2);
  EXPECT_EQ(AlibiSlope(3, 6), 0x1p-8);
  EXPECT_EQ(AlibiSlope(5, 6), 0x1p-3);
  const KvHead one_key = {1, 1, 1, {5}, {1}};
  const AttentionQuery query = {
      .channels = {2}, .index = 4, .request_queries = 9, .alibi_slope = 0.25};
  const AttentionRow row = Attend(query, one_key, {.sm_scale = 1, .soft_cap = 3});
  EXPECT_DOUBLE_EQ(row.lse, 3 * std::tanh(3));
}

TEST(AttentionReference, GivesASinkWeightButNoValue) {
  const AttentionRow row =
      Attend({.channels = {2}, .sink = std::log(6)}, ThreeKeys(), {.sm_scale = 0.5});
  EXPECT_DOUBLE_EQ(row.output[0], 4);
  EXPECT_DOUBLE_EQ(row.lse, std::log(14));
  const AttentionQuery sees_no_key = {.channels = {2}, .request_queries = 7, .sink = -3};
  EXPECT_EQ(Attend(sees_no_key, ThreeKeys(), {.causal = true}).lse, -3);
}

TEST(AttentionReference, TurnsChannelsHalfAVectorApart) {
  std::vector<double> channels = {1, 0, 0, 2};
  RoundedChannels rounded;
  Rotate({.theta = 100, .scale = 3}, DataType::kBf16, 6, channels, rounded);
  EXPECT_THAT(channels, ElementsAre(DoubleEq(std::cos(2)), DoubleEq(-2 * std::sin(0.2)),
                                    DoubleEq(std::sin(2)), DoubleEq(2 * std::cos(0.2))));
  EXPECT_EQ(rounded.values[2], 233 / 256.0);
  EXPECT_EQ(rounded.slack[2], 0);
}

TEST(AttentionModel, RaisesItsMaximumOnlyForALargeGain) {
  // Only the first key of the second block has a value. As the maximum, its probability is exact.
  const auto ratio = [](double gain) {
    KvHead head = {33, 1, 1, std::vector<double>(33), std::vector<double>(33)};
    head.keys[32] = gain;
    head.values[32] = 1;
    const AttentionRow row =
        Attend({{1}}, head, {.type = DataType::kBf16, .sm_scale = 1}, /*with_model=*/true);
    return row.model_output[0] / row.output[0];
  };
  EXPECT_NEAR(ratio(std::log(200.4)), 200 / 200.4, 1e-6);
  EXPECT_NEAR(ratio(std::log(300.4)), 1, 1e-6);
}

TEST(Pairwise, HoldsEveryPairInFewRows) {
  const std::vector<int> sizes = {4, 5, 1, 3, 2, 2};
  const std::vector<std::vector<int>> rows = Pairwise(sizes);
  EXPECT_LE(rows.size(), 25);
  for (size_t a = 0; a < sizes.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      std::set<std::pair<int, int>> pairs;
      for (const std::vector<int>& row : rows) pairs.emplace(row[a], row[b]);
      EXPECT_EQ(pairs.size(), sizes[a] * sizes[b]);
    }
  }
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
