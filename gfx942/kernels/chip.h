// Facts about gfx942 that host and device code share.
#pragma once

#include "common/data_type.h"
#include "common/device/layout.h"

namespace lockstep::gfx942 {

inline constexpr int kWaveSize = 64;
inline constexpr int kLdsBytes = 64 * 1024;
inline constexpr int kXcds = 8;
// The e4m3 format that its instructions take.
inline constexpr DataType kChipFp8 = DataType::kF8E4M3Fnuz;

inline constexpr FragmentLayout kMfmaLayout = {.wave_size = kWaveSize, .extent = 16, .run = 4};

// Deals out a tile that is stored transposed. gfx942 has no transposing LDS read, so each thread
// fetches a block, one piece from each of several rows, and writes each of its columns as a chunk.
struct TransposePlan {
  TileLayout layout;  // In LDS, after the transposition.
  int threads = 0;
  int element_bytes = 0;
  int lane_bytes = 0;

  static constexpr TransposePlan Of(TileLayout layout, int threads, int element_bytes) {
    const int columns = layout.rows * (layout.row_bytes / kChunkBytes) / threads;
    return {layout, threads, element_bytes, columns * element_bytes};
  }

  constexpr int SourceRows() const { return layout.row_bytes / element_bytes; }
  constexpr int SourceRowBytes() const { return layout.rows * element_bytes; }
  constexpr int Pieces() const { return kChunkBytes / element_bytes; }
  constexpr int Columns() const { return lane_bytes / element_bytes; }
  constexpr bool IsValid() const {
    return layout.IsValid() && (element_bytes == 1 || element_bytes == 2) &&
           (lane_bytes == 4 || lane_bytes == 8 || lane_bytes == 16) &&
           threads * Columns() * kChunkBytes == layout.rows * layout.row_bytes &&
           layout.rows % Columns() == 0;
  }

  static constexpr bool IsActive(int /*thread*/, int /*piece*/) { return true; }
  constexpr Coord Source(int thread, int piece) const {
    return {thread / PerRow() * Pieces() + piece, thread % PerRow() * lane_bytes};
  }
  // Where the block's first column goes. The others follow in the next rows.
  constexpr Coord Destination(int thread) const {
    return {thread % PerRow() * Columns(), thread / PerRow() * kChunkBytes};
  }

 private:
  constexpr int PerRow() const { return layout.rows / Columns(); }
};

// For the tile copy; see TileCopyChip.
inline constexpr bool kHasAlignedTileCopy = true;
inline constexpr int kCopyingWorkgroupsPerUnit = 8;
inline constexpr int kMostTilesPerCopyingWorkgroup = 1;

}  // namespace lockstep::gfx942
