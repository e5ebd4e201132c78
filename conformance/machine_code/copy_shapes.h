// What the async copy tests and their kernels agree on.
#pragma once

#include <cstdint>

#include "common/device/global_view.h"
#include "common/device/layout.h"

namespace lockstep::test {

// A ring of tiles in LDS, each followed by marker bytes that no copy may touch.
struct CopyShape {
  TileLayout layout;
  int threads = 0;
  int slots = 0;
  int marker_bytes = 64;
  // Not 0 for a copy that transposes elements of this size.
  int transposed_element_bytes = 0;

  constexpr int SlotBytes() const { return layout.Bytes() + marker_bytes; }
  constexpr int TileBytes() const { return layout.rows * layout.row_bytes; }
  constexpr int SourceRows() const {
    return transposed_element_bytes == 0 ? layout.rows
                                         : layout.row_bytes / transposed_element_bytes;
  }
};

inline constexpr CopyShape kFourSlots = {{32, 64, 0, Swizzle::Of(0b110, 16)}, 128, 4};
// With 16 bytes a lane, the second piece occupies only half of the threads.
inline constexpr CopyShape kThreeSlots = {{16, 192, 0, Swizzle::Of(0b11, 16)}, 128, 3};
inline constexpr CopyShape kLongRow = {{1, 2608}, 128, 2};
inline constexpr CopyShape kFortyDwords = {{1, 160}, 256, 2};
inline constexpr CopyShape kTransposing = {{64, 64, 0, Swizzle::Of(0b110, 16)}, 128, 2, 64, 2};

constexpr CopyShape WholeLds(int lds_bytes) {
  constexpr TileLayout kLayout = {256, 128, 0, Swizzle::Of(0b111, 16)};
  return {kLayout, 256, lds_bytes / kLayout.Bytes(), 0};
}

// What LDS holds before the first copy. Repeated, it is a NaN.
inline constexpr uint8_t kOldLds = 0xFF;

struct CopyParams {
  GlobalView source;
  char* output;  // Receives each tile without swizzle or padding, then each slot's marker.
  int tiles;
};

}  // namespace lockstep::test
