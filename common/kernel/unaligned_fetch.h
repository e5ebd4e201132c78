// Fetches a tile into registers at any alignment, stride and row length.
#pragma once

#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/layout.h"

namespace lockstep {

// kPlan gives lane_bytes, Pieces() and Source(thread, piece), as a CopyPlan does.
//
// A lane that would cross the end of its row loads the row's last bytes instead and shifts the
// surplus out, so edges cost no branch and nothing outside the view is read.
template <auto kPlan>
class UnalignedFetch {
 public:
  static constexpr int kBytes = kPlan.lane_bytes;

  // Starts the loads of all pieces. The compiler waits for them in Get().
  LOCKSTEP_DEVICE void Fetch(const GlobalView& view) {
    if (view.whole_row_bytes < kBytes) [[unlikely]] {
      FetchShortRows(view);
      return;
    }
    Unroll<kPlan.Pieces()>([&](int piece) {
      const Coord wanted = kPlan.Source(ThreadId(), piece);
      const Coord taken = {Min(wanted.row, view.rows - 1),
                           Min(wanted.byte, view.row_bytes - kBytes)};
      raw_[piece] = ReadGlobal<Words<kBytes>>(view.From(taken).origin);
      surplus_[piece] = wanted.row < view.rows ? wanted.byte - taken.byte : kBytes;
    });
  }

  LOCKSTEP_DEVICE Words<kBytes> Get(int piece) const {
    const int surplus = surplus_[piece];
    return BitCast<Words<kBytes>>(surplus < kBytes ? BitCast<Bits>(raw_[piece]) >> (8 * surplus)
                                                   : Bits{0});
  }

 private:
  using Bits = unsigned _BitInt(8 * kBytes);

  // Rows too short for even one load are gathered byte by byte.
  LOCKSTEP_DEVICE void FetchShortRows(const GlobalView& view) {
    Bits bits[kPlan.Pieces()] = {};
#pragma nounroll
    for (int byte = Min(view.whole_row_bytes, view.row_bytes) - 1; byte >= 0; --byte) {
      if (view.rows <= 0) break;
      Unroll<kPlan.Pieces()>([&](int piece) {
        const int row = Min(kPlan.Source(ThreadId(), piece).row, view.rows - 1);
        bits[piece] = bits[piece] << 8 | ReadGlobal<uint8_t>(view.From({row, byte}).origin);
      });
    }
    Unroll<kPlan.Pieces()>([&](int piece) {
      const Coord wanted = kPlan.Source(ThreadId(), piece);
      raw_[piece] = BitCast<Words<kBytes>>(bits[piece]);
      surplus_[piece] = wanted.row < view.rows ? wanted.byte : kBytes;
    });
  }

  Words<kBytes> raw_[kPlan.Pieces()];
  int surplus_[kPlan.Pieces()];
};

// Writes one fetched piece to the tile at `tile`. Spare threads write nothing.
template <CopyPlan kPlan, typename Fetched>
LOCKSTEP_DEVICE void CommitPiece(const Fetched& fetched, int piece, LdsAddress tile) {
  static_assert(kPlan.IsValid());
  if (!kPlan.IsActive(ThreadId(), piece)) return;
  WriteLds(tile + kPlan.Destination(ThreadId(), piece), fetched.Get(piece));
}

}  // namespace lockstep
