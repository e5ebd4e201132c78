// The host's share of attention: how work is dealt out. The conformance cases check the values.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "common/device/divisor.h"
#include "common/ops/attention/call.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/grid.h"
#include "common/ops/attention/plan.h"
#include "common/prefill.h"

namespace lockstep {
namespace {

constexpr int kXcds = 8;

TEST(Divisor, IsExactAroundEveryMultipleNearBothEnds) {
  for (const int value : {1, 2, 3, 5, 7, 24, 641, 4095, 65537, 1 << 28, (1 << 29) + 1, INT32_MAX}) {
    const Divisor divisor = Divisor::Of(value);
    const int64_t last = INT32_MAX / value;
    for (const int64_t multiple : {int64_t{0}, int64_t{1}, last / 2, last - 1, last, last + 1}) {
      for (int offset = -2; offset <= 2; ++offset) {
        const auto n =
            static_cast<int>(std::clamp<int64_t>(multiple * value + offset, 0, INT32_MAX));
        ASSERT_EQ(divisor.Quotient(n), n / value) << n << " / " << value;
        ASSERT_EQ(divisor.Remainder(n), n % value) << n << " % " << value;
      }
    }
  }
}

void ExpectEachPartOnce(const AttentionGrid::Extents& extents) {
  const AttentionGrid grid = AttentionGrid::Of(extents, kXcds, /*interleaved=*/16);
  std::set<std::tuple<int, int, int, int>> seen;
  for (unsigned workgroup = 0; workgroup < kXcds * grid.WorkgroupsPerXcd(); ++workgroup) {
    const auto [head, request, tile, part] = grid.Find<kXcds>(workgroup);
    if (request >= extents.requests) continue;
    ASSERT_TRUE(head < extents.kv_heads && 0 <= tile && tile < extents.tiles &&
                part < extents.parts);
    ASSERT_TRUE(seen.emplace(head, request, tile, part).second);
  }
  const int all = extents.kv_heads * extents.requests * extents.tiles * extents.parts;
  EXPECT_EQ(seen.size(), all);
  EXPECT_LT(kXcds * grid.WorkgroupsPerXcd(), 2 * all + 8 * extents.kv_heads);
}

TEST(AttentionGrid, CoversEachPartOnce) {
  for (const int heads : {1, 2, 3, 8, 12, 40}) {
    for (const int requests : {1, 2, 7, 37}) {
      for (const int tiles : {1, 3, 20}) {
        SCOPED_TRACE(testing::Message() << heads << " heads, " << requests << " x " << tiles);
        ExpectEachPartOnce({heads, requests, tiles, 1});
        ExpectEachPartOnce({heads, requests, tiles, 3});
      }
    }
  }
}

TEST(AttentionGrid, KeepsAHeadOnAsFewXcdsAsFillTheChip) {
  for (const auto& [heads, xcds] :
       std::map<int, size_t>{{1, 8}, {2, 4}, {8, 1}, {12, 2}, {128, 1}}) {
    const AttentionGrid grid = AttentionGrid::Of({heads, 3, 16, 1}, kXcds, 128);
    std::map<int, std::set<unsigned>> xcds_of_head;
    for (unsigned workgroup = 0; workgroup < kXcds * grid.WorkgroupsPerXcd(); ++workgroup) {
      xcds_of_head[grid.Find<kXcds>(workgroup).kv_head].insert(workgroup % kXcds);
    }
    for (const auto& [head, used] : xcds_of_head) EXPECT_LE(used.size(), xcds) << heads << " heads";
  }
}

TEST(AttentionGrid, BalancesCausalWork) {
  constexpr int kXcdUnits = 32;
  for (const AttentionGrid::Extents& extents : std::vector<AttentionGrid::Extents>{
           {8, 1, 64, 1}, {16, 1, 32, 1}, {2, 1, 256, 1}, {8, 16, 16, 1}, {128, 1, 16, 1}}) {
    // Each XCD gives its next workgroup to the compute unit that is free first.
    const AttentionGrid grid = AttentionGrid::Of(extents, kXcds, 4 * kXcdUnits);
    std::array<std::array<int, kXcdUnits>, kXcds> busy = {};
    int total = 0;
    int longest = 0;
    for (unsigned workgroup = 0; workgroup < kXcds * grid.WorkgroupsPerXcd(); ++workgroup) {
      const int length = grid.Find<kXcds>(workgroup).tile + 1;
      longest = std::max(longest, *std::ranges::min_element(busy.at(workgroup % kXcds)) += length);
      total += length;
    }
    EXPECT_LE(longest, 1.02 * total / (kXcds * kXcdUnits)) << extents.kv_heads << " heads";
  }
}

constexpr AttentionTiling kWide = {
    .waves = 8, .wave_rows = 32, .percent_of_peak = 90, .start_keys = 96};
constexpr AttentionTiling kNarrow = {
    .waves = 4, .wave_rows = 32, .percent_of_peak = 70, .start_keys = 96};
constexpr AttentionTiling kStreaming = {
    .waves = 1, .wave_rows = 16, .streams_per_unit = 4, .streams = true};
constexpr AttentionKernel kKernels[] = {
    {"decode", {DataType::kBf16, 128, 128, KvLoader::kRuns, kStreaming}},
    {"dense", {DataType::kBf16, 128, 128, KvLoader::kDense, kWide}},
    {"paged", {DataType::kBf16, 128, 128, KvLoader::kPaged, kWide}},
    {"narrow", {DataType::kBf16, 128, 128, KvLoader::kPaged, kNarrow}},
    {"cap", {DataType::kBf16, 128, 128, KvLoader::kRuns, WithCap(kWide)}},
    {"general", {DataType::kBf16, 128, 128, KvLoader::kGeneral, kWide}}};

PrefillArgs Causal(int64_t queries, int64_t keys) {
  return {.q_heads = 32,
          .kv_heads = 8,
          .head_dim = 128,
          .total_q = queries,
          .total_kv = keys,
          .q = InputHeads::TokenMajor(nullptr, queries, 32, 128),
          .k = InputHeads::TokenMajor(nullptr, keys, 8, 128),
          .v = InputHeads::TokenMajor(nullptr, keys, 8, 128),
          .o = OutputHeads::TokenMajor(nullptr, queries, 32, 128),
          .causal = true};
}

AttentionPlan Plan(const PrefillArgs& args, int64_t workspace_bytes = INT64_MAX) {
  constexpr AttentionCosts kCosts = {.xcds = kXcds,
                                     .merge_keys = 1500,
                                     .least_part_keys = 256,
                                     .tiles_to_balance = 4,
                                     .wave_size = 64};
  return PlanAttention(kKernels, DescribeCall(args).value(), {kCosts, 256}, workspace_bytes)
      .value();
}

TEST(AttentionPlan, TakesTheLeastKernelThatServes) {
  PrefillArgs args = Causal(4096, 4096);
  args.window_left = 2000;
  EXPECT_STREQ(Plan(args).kernel->name, "dense");
  args.v.token_stride = 1 << 24;
  EXPECT_STREQ(Plan(args).kernel->name, "paged");
  args.k.head_stride = 129;
  EXPECT_STREQ(Plan(args).kernel->name, "general");
  EXPECT_STREQ(Plan(Causal(1024, 1024)).kernel->name, "narrow");
}

TEST(AttentionPlan, GivesASoftCapAndFewRowsTheirOwnKernels) {
  PrefillArgs args = Causal(4096, 4096);
  args.logits_soft_cap = 50;
  EXPECT_STREQ(Plan(args).kernel->name, "cap");
  args = Causal(4, 4096);
  EXPECT_STREQ(Plan(args).kernel->name, "decode");
  args.numerics = Numerics::kBatchInvariant;
  EXPECT_STREQ(Plan(args).kernel->name, "narrow");
}

TEST(AttentionPlan, SplitsOnlyFewQueriesOnManyKeys) {
  EXPECT_EQ(Plan(Causal(4096, 4096)).workspace_bytes, 0);
  EXPECT_EQ(Plan(Causal(4, 200)).workspace_bytes, 0);
  const AttentionPlan plan = Plan(Causal(4, 32768));
  EXPECT_EQ(plan.balance.shares * 8, 4 * 256);
  EXPECT_GT(plan.workspace_bytes, 0);
}

TEST(AttentionPlan, SplitsOnlyAsFarAsTheWorkspaceReaches) {
  const PrefillArgs args = Causal(4, 32768);
  EXPECT_EQ(Plan(args, /*workspace_bytes=*/0).balance.shares, 0);
  const int64_t half = Plan(args).workspace_bytes / 2;
  EXPECT_LE(Plan(args, half).workspace_bytes, half);
  EXPECT_GT(Plan(args, half).workspace_bytes, half * 3 / 4);
}

TEST(AttentionPlan, LaunchesFewSpareWorkgroupsForUnevenRequests) {
  alignas(4) static constexpr int32_t kNeverRead = 0;
  PrefillArgs args = Causal(8192 + 255, 1 << 20);
  args.requests = 256;
  args.qo_indptr = args.kv_indptr = &kNeverRead;
  args.max_q_len = 8192;
  const AttentionPlan plan = Plan(args);
  const int needed = 8 * (8192 * 4 / plan.kernel->config.Rows() + 255);
  EXPECT_LE(plan.workgroups, 1.02 * needed + 8 * plan.balance.Slots());
  EXPECT_LE(8 * plan.balance.shares, 6 * 256);
}

}  // namespace
}  // namespace lockstep
