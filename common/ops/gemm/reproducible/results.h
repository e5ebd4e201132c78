// A workgroup's sums on their way to C. They meet in LDS, where any thread can take up those that
// need the exact path.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"
#include "common/ops/gemm/reproducible/exact.h"
#include "common/ops/gemm/reproducible/fetch.h"

namespace lockstep::reproducible::gemm {

template <ChipConfig::Tile kTile>
class Results {
  static constexpr int kRows = kTile.rows;
  static constexpr int kPitch = CeilDiv(kTile.columns, 64) * 64;
  static constexpr int kThreads = kChip.Threads(kTile);

 public:
  static constexpr int kBytes = 4 * kRows * kPitch;

  LOCKSTEP_DEVICE Results(const Params& params, const GemmWork& work, int columns, LdsAddress lds)
      : params_(params),
        work_(work),
        rows_(Min(work.m_end - work.origin.row, kRows)),
        columns_(Min(params_.n - work.origin.column, columns)),
        lds_(lds) {}

  // Where Total::Result() goes. Four columns stay together.
  LOCKSTEP_DEVICE LdsAddress At(int row, int column) const {
    return lds_ + 4 * (row * kPitch + (column ^ (row & 15) * 4));
  }

  // Once every result of the tile's fragments has been written.
  LOCKSTEP_DEVICE void Finish() const {
    LdsBarrier();
    if (const uint64_t open = OpenResults(); AnyLane(open != 0)) [[unlikely]] {
      SumExactly(WithoutNanRows(open));
    }
    LdsBarrier();
    StoreAll();
  }

 private:
  // A thread watches some results. Pairs of them lie on diagonals, so that all teams share a row or
  // a column that needs the exact path.
  static constexpr int kTeams = kThreads / kTeam;
  static constexpr int kWatchedInRow = kPitch / kTeams;
  static constexpr int kWatchedRows = kRows / kTeam;
  static_assert(kPitch % (2 * kTeams) == 0 && kWatchedInRow * kWatchedRows <= 64);

  LOCKSTEP_DEVICE unsigned Thread() const { return work_.wave * kWaveSize + Lane(); }

  LOCKSTEP_DEVICE TileIndex Watched(unsigned i) const {
    const unsigned member = Thread() % kTeam;
    const unsigned pair = (Thread() / kTeam + member) % kTeams + i % kWatchedInRow / 2 * kTeams;
    return {static_cast<int>(member + i / kWatchedInRow * kTeam),
            static_cast<int>(2 * pair + i % 2)};
  }

  // A bit for each watched result.
  LOCKSTEP_DEVICE uint64_t OpenResults() const {
    uint64_t open = 0;
#pragma nounroll
    for (int row = 0; row * kTeam < rows_; ++row) {
      Words<8> pairs[kWatchedInRow / 2] = {};
      Unroll<kWatchedInRow / 2>([&](int i) {
        const TileIndex at = {Watched(row * kWatchedInRow).row, Watched(2 * i).column};
        if (at.row < rows_ && at.column < columns_) pairs[i] = ReadLds<8>(At(at.row, at.column));
      });
      uint32_t in_row = 0;
      Unroll<kWatchedInRow>([&](int i) {
        const bool is_open =
            Opaque(pairs[i / 2][i % 2]) == Total::kOpen && Watched(i).column < columns_;
        in_row |= is_open ? 1U << i : 0;
      });
      open |= uint64_t{in_row} << row * kWatchedInRow;
    }
    return open;
  }

  LOCKSTEP_DEVICE int SourceOf(int row) const {
    return SourceRow(work_.a_indices, work_.origin.row + row);
  }

  // The rows that pad a batch are often NaN, and must cost little. Their sums are NaN already.
  LOCKSTEP_DEVICE uint64_t WithoutNanRows(uint64_t open) const {
    const Operand a = Operand::Of(params_, /*is_b=*/false, work_.batch);
#pragma nounroll
    for (int row = 0; row * kTeam < rows_; ++row) {
      const int source = SourceOf(Min(Watched(row * kWatchedInRow).row, rows_ - 1));
      const Floats<kRun> run =
          Widen(a.type, a.GatherRun(a.Data() + a.Offset(source, 0), a.Depth()));
      bool has_nan = false;
      Unroll<kRun>([&](int i) { has_nan |= __builtin_isnan(run[i]) != 0; });
      if (has_nan) open &= ~(((uint64_t{1} << kWatchedInRow) - 1) << row * kWatchedInRow);
    }
    return open;
  }

  LOCKSTEP_DEVICE void SumExactly(uint64_t open) const {
    const Operand a = Operand::Of(params_, /*is_b=*/false, work_.batch);
    const Operand b = Operand::Of(params_, /*is_b=*/true, work_.batch);
#pragma nounroll
    while (AnyLane(open != 0)) {
      // A lane or team that has nothing open repeats the tile's first result.
      TileIndex at = open != 0 ? Watched(__builtin_ctzll(open)) : TileIndex{};
      int owner = Lane();
      if (NeedsTeam(a.Depth())) {
        const int first = Lane() & -kTeam;
        const auto waiting = static_cast<uint32_t>(__builtin_amdgcn_ballot_w64(open != 0) >> first);
        owner = first + __builtin_ctz(waiting | 1U << (kTeam - 1));
        at = {FromLane(owner, at.row), FromLane(owner, at.column)};
      }
      const float sum = ExactSum(a, SourceOf(at.row), b, work_.origin.column + at.column);
      if (owner != Lane() || open == 0) continue;
      WriteLds(At(at.row, at.column), sum);
      open &= open - 1;
    }
  }

  // A thread takes four columns of every so many rows.
  LOCKSTEP_DEVICE void StoreAll() const {
    constexpr int kQuads = kPitch / 4;
    static_assert(kThreads % kQuads == 0);
    const GemmOutput& c = params_.c;
    const int first = static_cast<int>(Thread() % kQuads * 4);
    const int count = Min(columns_ - first, 4);
    if (count <= 0) return;
    const int column = work_.origin.column + first;
    const auto per_column = [&](const GemmVector& vector, float if_absent) {
      return FloatsOf<4>([&](int i) {
        return ValueOf(vector, work_.batch, column + Min(i, count - 1), if_absent);
      });
    };
    const Floats<4> scales = per_column(c.column_scale, kNoScale);
    const Floats<4> bias = per_column(c.bias, kNoBias);
#pragma nounroll
    for (int row = static_cast<int>(Thread() / kQuads); row < rows_; row += kThreads / kQuads) {
      const float row_scale =
          c.row_scale.data == nullptr
              ? kNoScale
              : Opaque(ValueOf(c.row_scale, work_.batch, SourceOf(row), kNoScale));
      Floats<4> values =
          ScaleAndBias(BitCast<Floats<4>>(ReadLds<16>(At(row, first))), row_scale, scales, bias);
      char* const element = ElementOf(c, work_.batch, work_.origin.row + row, column);
      if (count == 4) [[likely]] {
        Store(element, c.type, values);
        continue;
      }
#pragma nounroll
      for (int i = 0; i < count; ++i) {
        Store(element + i * (IsNarrow(c.type) ? 2 : 4), c.type, values[0]);
        values = values.yzwx;
      }
    }
  }

  const Params& params_;
  const GemmWork& work_;
  int rows_;
  int columns_;
  LdsAddress lds_;
};

}  // namespace lockstep::reproducible::gemm
