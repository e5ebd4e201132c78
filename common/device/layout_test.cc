// Tests of the index math that host and device share.
#include "common/device/layout.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "common/device/bank_conflicts.h"
#include "common/device/global_view.h"
#include "common/device/schedule.h"
#include "common/device/tile_order.h"

namespace lockstep {
namespace {

constexpr int kXcds = 8;

constexpr TileLayout kSwizzled = {.rows = 32, .row_bytes = 128, .swizzle = Swizzle::Of(0b111, 16)};
constexpr TileLayout kPadded = {.rows = 32, .row_bytes = 128, .pad_bytes = 16};
constexpr TileLayout kOddRows = {.rows = 13, .row_bytes = 192, .swizzle = Swizzle::Of(0b101, 16)};
constexpr std::array kLayouts = {kSwizzled, kPadded, kOddRows};

TEST(Swizzle, ChosenRowBitsFlipSuccessiveGranules) {
  constexpr Swizzle kSwizzle = Swizzle::Of(0b1010, 32);
  EXPECT_EQ(kSwizzle.Mask(0b0101), 0);
  EXPECT_EQ(kSwizzle.Mask(0b0010), 32);
  EXPECT_EQ(kSwizzle.Mask(0b1000), 64);
  EXPECT_EQ(kSwizzle.Mask(0b1111), 96);
  EXPECT_EQ(kSwizzle.Bits(), 96);
}

TEST(Swizzle, ComposesByXor) {
  constexpr Swizzle kFirst = Swizzle::Of(0b000111, 16);
  constexpr Swizzle kSecond = Swizzle::Of(0b101100, 16);
  for (int row = 0; row < 128; ++row) {
    EXPECT_EQ((kFirst ^ kSecond).Mask(row), kFirst.Mask(row) ^ kSecond.Mask(row));
  }
}

TEST(TileLayout, GivesEachByteItsOwnPlaceInItsRow) {
  for (const TileLayout& layout : kLayouts) {
    ASSERT_TRUE(layout.IsValid());
    std::set<int> places;
    for (int row = 0; row < layout.rows; ++row) {
      for (int byte = 0; byte < layout.row_bytes; ++byte) {
        const int offset = layout.Offset({row, byte});
        ASSERT_EQ(offset / layout.Pitch(), row);
        ASSERT_LT(offset % layout.Pitch(), layout.row_bytes);
        ASSERT_TRUE(places.insert(offset).second);
      }
    }
  }
}

TEST(TileLayout, RejectsSwizzlesThatLeaveTheRowOrSplitAChunk) {
  EXPECT_FALSE((TileLayout{.rows = 8, .row_bytes = 96, .swizzle = Swizzle::Of(3, 16)}.IsValid()));
  EXPECT_FALSE((TileLayout{.rows = 8, .row_bytes = 64, .swizzle = Swizzle::Of(3, 8)}.IsValid()));
}

TEST(TileLayout, AdvancesByAMoveWithNoBitInCommon) {
  constexpr int kTile = 4096;
  for (const TileLayout& layout : {kSwizzled, kPadded}) {
    for (const Coord step : {Coord{0, 64}, Coord{4, 0}, Coord{20, 64}}) {
      for (int i = 0; i < 16; ++i) {
        const Coord at = {i / 4, i % 4 * 16};
        EXPECT_EQ(layout.Advance(kTile + layout.Offset(at), step),
                  kTile + layout.Offset(at + step));
      }
    }
  }
}

void ExpectCoversTheTileOnce(const CopyPlan& plan) {
  std::set<int> written;
  for (int i = 0; i < plan.Pieces() * plan.threads; ++i) {
    const int thread = i % plan.threads;
    const int piece = i / plan.threads;
    if (!plan.IsActive(thread, piece)) continue;
    const int destination = plan.Destination(thread, piece);
    ASSERT_EQ(destination, plan.layout.Offset(plan.Source(thread, piece)));
    ASSERT_LT(destination, plan.layout.Bytes());
    ASSERT_TRUE(written.insert(destination).second);
    // Direct-to-LDS loads can write no other order.
    ASSERT_TRUE(plan.layout.pad_bytes != 0 || destination == i * plan.lane_bytes);
  }
  EXPECT_EQ(std::ssize(written) * plan.lane_bytes, plan.layout.rows * plan.layout.row_bytes);
}

TEST(CopyPlan, CoversTheTileOnceInLaneOrder) {
  for (const TileLayout& layout : kLayouts) {
    for (const int threads : {64, 192, 512}) {
      for (const int lane_bytes : {4, 16}) ExpectCoversTheTileOnce({layout, threads, lane_bytes});
    }
  }
}

TEST(FragmentLayout, MatchesTheManuals) {
  EXPECT_EQ((FragmentLayout{64, 16, 4}.ResultRow(/*lane=*/37, /*reg=*/3)), 11);
  EXPECT_EQ((FragmentLayout{64, 32, 4}.ResultRow(/*lane=*/37, /*reg=*/9)), 21);
  EXPECT_EQ((FragmentLayout{32, 16, 8}.ResultRow(/*lane=*/21, /*reg=*/6)), 14);
  EXPECT_EQ((FragmentLayout{64, 32, 4}.ResultRegisters()), 16);
}

TEST(BankConflicts, CountsLostCycles) {
  constexpr LdsPhases kDwords = LdsPhases::Adjacent(64, 4, 32, 32);
  EXPECT_EQ(BankConflicts(kDwords, [](int lane) { return 4 * lane; }), 0);
  EXPECT_EQ(BankConflicts(kDwords, [](int) { return 0; }), 0);  // A broadcast.
  EXPECT_EQ(BankConflicts(kDwords, [](int lane) { return 8 * lane; }), 2);
  EXPECT_EQ(BankConflicts(kDwords, [](int lane) { return 128 * lane; }), 2 * 31);
}

TEST(BankConflicts, SwizzleAndPaddingBothSpreadAColumn) {
  const auto conflicts = [](const TileLayout& layout) {
    return BankConflicts(LdsPhases::Adjacent(32, 16, 32, 8),
                         [&](int lane) { return layout.Offset({lane, 0}); });
  };
  EXPECT_EQ(conflicts({.rows = 32, .row_bytes = 128}), 4 * 7);
  EXPECT_EQ(conflicts(kSwizzled), 0);
  EXPECT_EQ(conflicts(kPadded), 0);
}

TEST(GlobalView, BufferRangeHoldsExactlyTheView) {
  const std::vector<char> matrix(50 * 96);
  for (const Coord origin : {Coord{0, 0}, Coord{32, 32}, Coord{64, 0}, Coord{0, 64}}) {
    const GlobalView view = GlobalView::Of(matrix.data(), 96, 50, 48).From(origin);
    for (int i = 0; i < 32 * 8; ++i) {
      const Coord at = {i / 8, i % 8 * 16};
      const int64_t end = int64_t{static_cast<uint32_t>(view.BufferOffset(at))} + 16;
      ASSERT_EQ(end <= view.BufferBytes(32), view.Contains(at)) << at.row << ", " << at.byte;
    }
  }
}

TEST(TileOrder, VisitsEachTileOnce) {
  for (int rows = 1; rows <= 19; ++rows) {
    for (int columns = 1; columns <= 19; ++columns) {
      std::set<std::pair<int, int>> seen;
      for (int workgroup = 0; workgroup < rows * columns; ++workgroup) {
        const auto [row, column] = TileOfWorkgroup<kXcds>(workgroup, rows, columns);
        ASSERT_TRUE(0 <= row && row < rows && 0 <= column && column < columns);
        ASSERT_TRUE(seen.emplace(row, column).second) << rows << "x" << columns;
      }
    }
  }
}

TEST(TileOrder, AnXcdWorksOnACompactBlock) {
  for (int xcd = 0; xcd < kXcds; ++xcd) {
    std::set<int> rows;
    std::set<int> columns;
    for (int unit = 0; unit < 32; ++unit) {
      const TileIndex tile = TileOfWorkgroup<kXcds>(unit * kXcds + xcd, 32, 32);
      rows.insert(tile.row);
      columns.insert(tile.column);
    }
    EXPECT_EQ(rows.size(), 4);
    EXPECT_EQ(columns.size(), 8);
  }
}

template <int kOps>
std::vector<std::array<int, 3>> Entries(const Schedule<kOps>& table) {
  std::vector<std::array<int, 3>> entries;
  for (const auto& [task, op, gap] : table.entries) entries.push_back({task, op, gap});
  return entries;
}

TEST(Schedule, MovesAnOpWhoseGapIsFull) {
  const std::vector<std::array<int, 3>> expected = {
      {0, 0, 0}, {0, 1, 8}, {1, 0, 9}, {0, 2, 16}, {0, 3, 24}};
  EXPECT_EQ(Entries(Schedule<5>::Of({{0, 16, 4}, {4, 5, 1}, {2, 3, 0}}, 32)), expected);
}

TEST(Schedule, KeepsTheOrderWhenCrowded) {
  const std::vector<std::array<int, 3>> expected = {
      {1, 0, 0}, {0, 0, 0}, {1, 1, 1}, {0, 1, 1}, {0, 2, 1}};
  EXPECT_EQ(Entries(Schedule<5>::Of({{12, 15, 3}, {8, 16, 2}}, 2)), expected);
}

TEST(Schedule, ExactlyKeepsEachOpInItsGap) {
  const std::vector<std::array<int, 3>> expected = {{0, 0, 0}, {0, 1, 0}, {0, 2, 0}, {0, 3, 1},
                                                    {0, 4, 1}, {1, 0, 1}, {1, 1, 2}};
  EXPECT_EQ(Entries(Schedule<7>::Exactly({{0, 2, 5}, {1, 4, 2}, {0, 4, 0}}, 4)), expected);
}

TEST(Schedule, ALeadingOpPrecedesTheOthersOfItsGap) {
  const std::vector<std::array<int, 3>> expected = {{0, 0, 0}, {1, 0, 1}, {0, 1, 1}};
  EXPECT_EQ(Entries(Schedule<3>::Exactly({{0, 2, 2}, {1, 2, 1, /*leads=*/true}}, 2)), expected);
}

}  // namespace
}  // namespace lockstep
