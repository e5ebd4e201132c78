// The two ends of the tile copy: where a tile lies, and its way from LDS to memory. A chip
// brings the tile into LDS. Several workgroups share a compute unit, so that one loads while
// another stores.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/tile_copy/config.h"

namespace lockstep {

// kPlan has neither padding nor a swizzle.
template <CopyPlan kPlan>
class CopiedTile {
  static constexpr TileLayout kLayout = kPlan.layout;

 public:
  LOCKSTEP_DEVICE CopiedTile(const TileCopyParams& params, unsigned index)
      : destination_stride_(params.destination_stride) {
    const int64_t row = int64_t{index / params.tiles_per_row} * kLayout.rows;
    const int64_t byte = int64_t{index % params.tiles_per_row} * kLayout.row_bytes;
    const auto at_most = [](int64_t count, int most) {
      return count < most ? static_cast<int>(count) : most;
    };
    // The matrix may be too large for a view, so this one ends with the tile.
    source_ = {.origin = params.source + (row * params.source_stride + byte),
               .stride = kLayout.rows == 1 ? kLayout.row_bytes : params.source_stride,
               .rows = at_most(params.rows - row, kLayout.rows),
               .row_bytes = at_most(params.row_bytes - byte, kLayout.row_bytes),
               .whole_row_bytes = at_most(params.row_bytes, kLayout.row_bytes)};
    destination_ = params.destination + (row * params.destination_stride + byte);
  }

  LOCKSTEP_DEVICE const GlobalView& Source() const { return source_; }

  LOCKSTEP_DEVICE void Store(LdsAddress tile) const {
    Words<kChunkBytes> chunks[kPlan.Pieces()];
    Unroll<kPlan.Pieces()>([&](int piece) {
      chunks[piece] = ReadLds<kChunkBytes>(tile + kPlan.Destination(ThreadId(), piece));
    });
    Unroll<kPlan.Pieces()>([&](int piece) {
      const Coord at = kPlan.Source(ThreadId(), piece);
      if (source_.Contains(at + Coord{0, kChunkBytes - 1}))
        WriteGlobal(Destination(at), chunks[piece]);
    });
    if (source_.row_bytes % kChunkBytes != 0) [[unlikely]]
      StoreRowEnds(tile);
  }

 private:
  LOCKSTEP_DEVICE char* Destination(Coord at) const {
    return destination_ + (at.row * destination_stride_ + at.byte);
  }

  // What follows each row's last whole chunk, a byte a thread.
  LOCKSTEP_DEVICE void StoreRowEnds(LdsAddress tile) const {
    const int first = source_.row_bytes & -kChunkBytes;
#pragma nounroll
    for (int i = ThreadId(); i < source_.rows * kChunkBytes; i += kPlan.threads) {
      const Coord at = {i / kChunkBytes, first + i % kChunkBytes};
      if (source_.Contains(at))
        WriteGlobal(Destination(at), *LdsPointer<uint8_t>(tile + kLayout.Offset(at)));
    }
  }

  GlobalView source_;
  char* destination_;
  int64_t destination_stride_;
};

}  // namespace lockstep

// For use in the namespace of a chip that has kWaveSize. `Copy` is a function template over a plan.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name takes none.
#define LOCKSTEP_TILE_COPY_KERNEL(rows, bytes, suffix, Copy)           \
  LOCKSTEP_KERNEL(kTileCopyWaves* kWaveSize)                           \
  tile_copy_##rows##x##bytes##suffix(TileCopyParams params) {          \
    Copy<CopyPlan{{rows, bytes}, kTileCopyWaves * kWaveSize}>(params); \
  }
// NOLINTEND(bugprone-macro-parentheses)
