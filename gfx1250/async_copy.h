// Copies tiles from global memory into LDS. Bytes of a tile outside the view become zeros.
//
// Before any wave reads the tile, each wave that copied calls Wait(), and all pass a barrier;
// before the tile is refilled, each calls WaitLds() and all pass a barrier.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

// One instruction of one wave has the tensor DMA unit copy a whole tile, from a view of any
// alignment. Waves share a tile by each copying some of its rows.
class TensorCopy {
 public:
  // The unit pads but cannot swizzle.
  template <TileLayout kLayout>
  static LOCKSTEP_DEVICE TensorCopy Of() {
    constexpr int kRowBytes = kLayout.row_bytes;
    constexpr int kPad = kLayout.pad_bytes;
    static_assert(kLayout.swizzle.Bits() == 0 && kLayout.rows < 65536 && kRowBytes < 65536);
    static_assert(kPad == 0 || (kPad % 4 == 0 && kPad >= 8 && kPad <= 512 && kRowBytes >= 16 &&
                                kRowBytes <= 1024 && (kRowBytes & (kRowBytes - 1)) == 0),
                  "Padding is 8 to 512 bytes after a power of two from 16 to 1024 bytes.");
    return Of(kLayout.rows, kRowBytes, /*pad_interval=*/kLayout.row_bytes, kPad);
  }

  // Not public. The same at run time and unchecked, with padding every `pad_interval` bytes.
  static LOCKSTEP_DEVICE TensorCopy Of(int rows, int row_bytes, int pad_interval, int pad_bytes) {
    TensorCopy copy;
    // Elements are bytes, which is code 0.
    if (pad_bytes != 0) {
      copy.padding_ =
          1U << 20 | (__builtin_ctz(pad_interval) - 3U) << 22 | (pad_bytes / 4 - 1U) << 25;
    }
    copy.rows_ = rows;
    copy.row_bytes_ = row_bytes;
    return copy;
  }

  // All arguments must be the same in every lane. First waits for all but the wave's latest two
  // copies, which bounds the load on the unit.
  LOCKSTEP_DEVICE void Issue(const GlobalView& view, LdsAddress tile) const {
    constexpr uint32_t kOneTile = 1;
    constexpr uint32_t kImageType = 2U << 30;
    const auto address = BitCast<Words<8>>(view.origin);
    const auto stride = BitCast<Words<8>>(view.stride);
    // The unit counts the tensor's extent from the tile's origin, as a view does.
    const uint32_t row_bytes = Max(view.row_bytes, 0);
    const uint32_t rows = Max(view.rows, 0);
    Wait<kTensorCopiesInFlight - 1>();
    TensorLoadToLds(
        Words<16>{kOneTile, static_cast<uint32_t>(tile), address[0], address[1] | kImageType},
        Words<32>{padding_, row_bytes << 16, row_bytes >> 16 | rows << 16,
                  rows >> 16 | row_bytes_ << 16, rows_, stride[0], stride[1], 0});
  }

  // Waits for all but this wave's latest kPending tiles.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    WaitTensor<kPending>();
  }

 private:
  uint32_t padding_ = 0;
  uint32_t rows_ = 0;
  uint32_t row_bytes_ = 0;
};

// Not public. The source of a lane that has nothing to copy.
alignas(kChunkBytes) inline constexpr char kZeroChunk[kChunkBytes] = {};

// Not public. LaneCopy, for any plan that has the members of a CopyPlan.
template <auto kPlan>
class PlannedLaneCopy {
 public:
  static_assert(kPlan.IsValid() && kPlan.threads % kWaveSize == 0);
  static constexpr int kPieces = kPlan.Pieces();

  // The instruction has no range check, and a wave with no lane left would skip it and upset the
  // count that Wait() relies on. So lanes outside the view copy from a block of zeros.
  LOCKSTEP_DEVICE void Issue(int piece, const GlobalView& view, LdsAddress tile) const {
    if (!kPlan.IsActive(ThreadId(), piece)) return;
    const Coord source = kPlan.Source(ThreadId(), piece);
    AsyncLoadToLds<kPlan.lane_bytes>(view.Contains(source) ? view.From(source).origin : kZeroChunk,
                                     tile + kPlan.Destination(ThreadId(), piece));
  }
  LOCKSTEP_DEVICE void Issue(const GlobalView& view, LdsAddress tile) const {
    Unroll<kPieces>([&](int piece) { Issue(piece, view, tile); });
  }

  // Waits for this wave's share of all but the latest kPending tiles. A wave may sit out a partly
  // filled piece, so only full pieces are counted on.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    WaitAsync<kPending * kPlan.FullPieces()>();
  }
};

// Each lane copies 16 or 4 bytes, so the layout may be swizzled as well as padded. The view's
// origin, stride and row length must be multiples of that size. Every thread issues every piece.
template <CopyPlan kPlan>
using LaneCopy = PlannedLaneCopy<kPlan>;

}  // namespace lockstep::gfx1250
