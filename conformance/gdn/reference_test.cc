#include "conformance/gdn/reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "conformance/support/random.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

using ::testing::DoubleEq;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr double kHalving = -std::numbers::ln2;

// The decay is weak, so that the state carried between chunks matters.
GdnTokens RandomTokens(int64_t length) {
  Random random(1);
  const auto uniform = [&](int64_t count, double low, double high) {
    return random.Uniforms(DataType::kF32, {count}, low, high).Values();
  };
  return {.length = length,
          .d_k = 24,
          .d_v = 5,
          .q = uniform(length * 24, -1, 1),
          .k = uniform(length * 24, -0.2, 0.2),
          .v = uniform(length * 5, -1, 1),
          .log_decay = uniform(length, -0.01, 0),
          .beta = uniform(length, 0, 1),
          .initial_state = uniform(120, -1, 1)};
}

double WorstShareOfBound(const BoundedValues& expected, const BoundedValues& actual) {
  double worst = 0;
  for (size_t i = 0; i < expected.values.size(); ++i) {
    worst = std::max(worst, std::abs(actual.values[i] - expected.values[i]) / expected.bounds[i]);
  }
  return worst;
}

TEST(GdnReference, RecurrenceDecaysThenCorrectsThenReads) {
  const GdnOutput out = RecurGdn({.length = 1,
                                  .d_k = 2,
                                  .d_v = 1,
                                  .q = {1, 10},
                                  .k = {1, 0},
                                  .v = {7},
                                  .log_decay = {kHalving},
                                  .beta = {0.25},
                                  .initial_state = {6, 4},
                                  .scale = 2});
  EXPECT_THAT(out.final_state, ElementsAre(DoubleEq(4), DoubleEq(2)));
  EXPECT_THAT(out.o, ElementsAre(DoubleEq(48)));
}

TEST(GdnReference, ScanEqualsTheRecurrence) {
  for (const int length : {0, 1, 64, 150}) {
    const GdnTokens tokens = RandomTokens(length);
    EXPECT_THAT(ScanGdn(PrepareGdnScan(tokens)).final_state.values,
                Pointwise(DoubleNear(1e-12), RecurGdn(tokens).final_state));
  }
}

TEST(GdnReference, ChannelGateOnlyDecaysTheState) {
  const GdnScan scan = ScanGdn({.length = 1,
                                .d_k = 2,
                                .d_v = 1,
                                .k = {1, 2},
                                .w = {1, 1},
                                .u = {15},
                                .gk = {kHalving, 2 * kHalving},
                                .initial_state = {8, 4}});
  EXPECT_THAT(scan.h.values, ElementsAre(8, 4));
  EXPECT_THAT(scan.v_new.values, ElementsAre(3));
  EXPECT_THAT(scan.final_state.values, ElementsAre(DoubleEq(7), DoubleEq(7)));
}

TEST(GdnReference, BoundsAdmitNearestRoundingButNotASlightlyWrongGate) {
  GdnScanInput input = PrepareGdnScan(RandomTokens(330));
  const GdnScan kernel =
      ScanGdn(input, {.narrow = [](double x) { return RoundTo(DataType::kBf16, x); }});
  const GdnScanOptions following = {.snapshots = kernel.h.values, .roundoff = 0x1p-8};
  const GdnScan expected = ScanGdn(input, following);
  EXPECT_LE(WorstShareOfBound(expected.h, kernel.h), 1);
  EXPECT_LE(WorstShareOfBound(expected.v_new, kernel.v_new), 1);
  EXPECT_LE(WorstShareOfBound(expected.final_state, kernel.final_state), 1);

  for (double& gate : input.g) gate *= 1.1;
  EXPECT_GT(WorstShareOfBound(ScanGdn(input, following).final_state, kernel.final_state), 1);
}

}  // namespace
}  // namespace lockstep::conformance
