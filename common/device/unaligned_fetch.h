// Fetches a tile into registers at any alignment, stride and row length.
#pragma once

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"

namespace lockstep {

// kPlan gives lane_bytes, SourceRows(), SourceRowBytes(), Pieces() and Source(), as a CopyPlan
// does.
//
// A lane that would leave the matrix loads the nearest bytes inside it instead. Only tiles at an
// edge pay for putting that right afterwards.
template <auto kPlan>
class UnalignedFetch {
 public:
  static constexpr int kBytes = kPlan.lane_bytes;

  // Starts the loads of all pieces. The compiler waits for them where they are used.
  LOCKSTEP_DEVICE void Fetch(const GlobalView& view) {
    view_ = view;
    if (HasShortRows()) [[unlikely]]
      return;
    Unroll<kPlan.Pieces()>([&](int piece) {
      const Coord wanted = Wanted(piece);
      const Coord taken = {Min(wanted.row, view.rows - 1),
                           Min(wanted.byte, view.row_bytes - kBytes)};
      pieces_[piece] = ReadGlobal<Words<kBytes>>(view.From(taken).origin);
    });
  }

  // Call it once, between Fetch() and Get().
  LOCKSTEP_DEVICE void ZeroPastEdges() {
    if (HasShortRows()) [[unlikely]]
      GatherShortRows();
    if (view_.row_bytes < kPlan.SourceRowBytes()) [[unlikely]] {
      Unroll<kPlan.Pieces()>([&](int piece) {
        const int surplus = Max(0, Wanted(piece).byte + kBytes - view_.row_bytes);
        const Bits kept = surplus < kBytes ? BitCast<Bits>(pieces_[piece]) >> (8 * surplus) : 0;
        pieces_[piece] = BitCast<Words<kBytes>>(kept);
      });
    }
    if (view_.rows < kPlan.SourceRows()) [[unlikely]] {
      Unroll<kPlan.Pieces()>(
          [&](int piece) { pieces_[piece] &= Wanted(piece).row < view_.rows ? ~0U : 0U; });
    }
  }

  LOCKSTEP_DEVICE Words<kBytes> Get(int piece) const { return pieces_[piece]; }

 private:
  using Bits = unsigned _BitInt(8 * kBytes);

  static LOCKSTEP_DEVICE Coord Wanted(int piece) { return kPlan.Source(ThreadId(), piece); }
  LOCKSTEP_DEVICE bool HasShortRows() const { return view_.whole_row_bytes < kBytes; }

  // Rows too short for even one load are read byte by byte. Each ends up where a load of a row's
  // last bytes would have put it.
  LOCKSTEP_DEVICE void GatherShortRows() {
    Bits bits[kPlan.Pieces()] = {};
#pragma nounroll
    for (int byte = 0; byte < view_.row_bytes && view_.rows > 0; ++byte) {
      Unroll<kPlan.Pieces()>([&](int piece) {
        const Coord at = {Min(Wanted(piece).row, view_.rows - 1), byte};
        bits[piece] = bits[piece] >> 8 | Bits{ReadGlobal<uint8_t>(view_.From(at).origin)}
                                             << (8 * kBytes - 8);
      });
    }
    Unroll<kPlan.Pieces()>(
        [&](int piece) { pieces_[piece] = BitCast<Words<kBytes>>(bits[piece]); });
  }

  GlobalView view_;
  Words<kBytes> pieces_[kPlan.Pieces()];
};

// Writes one fetched piece to the tile at `tile`. Spare threads write nothing.
template <CopyPlan kPlan, typename Fetched>
LOCKSTEP_DEVICE void CommitPiece(const Fetched& fetched, int piece, LdsAddress tile) {
  static_assert(kPlan.IsValid());
  if (!kPlan.IsActive(ThreadId(), piece)) return;
  WriteLds(tile + kPlan.Destination(ThreadId(), piece), fetched.Get(piece));
}

}  // namespace lockstep
