// What the host and the tile copy kernels agree on.
#pragma once

#include <cstdint>

namespace lockstep {

inline constexpr int kTileCopyWaves = 4;

// The run-time argument of a kernel.
struct TileCopyParams {
  const char* source = nullptr;
  int64_t source_stride = 0;
  char* destination = nullptr;
  int64_t destination_stride = 0;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  unsigned tiles_per_row = 0;
  unsigned tiles = 0;
  unsigned tiles_per_workgroup = 1;
};

}  // namespace lockstep

// Calls X(rows, row_bytes) for each shape of tile. Of shapes that need equally many tiles, the
// first is taken.
#define LOCKSTEP_TILE_COPY_SHAPES(X) X(1, 16384) X(16, 1024) X(64, 256)
