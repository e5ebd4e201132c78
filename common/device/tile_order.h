// Which output tile a workgroup computes. For host and device.
#pragma once

#include "common/device/layout.h"

namespace lockstep {

// Consecutive workgroups go to different XCDs, each of which has its own L2 cache. This renumbers
// `count` of them so that each XCD gets one contiguous range.
template <int kXcds>
constexpr unsigned GroupByXcd(unsigned workgroup, unsigned count) {
  const unsigned xcd = workgroup % kXcds;
  const unsigned longer_ranges = count % kXcds;
  return xcd * (count / kXcds) + (xcd < longer_ranges ? xcd : longer_ranges) + workgroup / kXcds;
}

struct TileIndex {
  int row = 0;
  int column = 0;
};

// Visits bands of four tile rows column by column, so the 32 or so tiles that an XCD has in flight
// form a compact block and share their operands in its L2.
template <int kXcds>
constexpr TileIndex TileOfWorkgroup(unsigned workgroup, int rows, int columns) {
  constexpr int kBandRows = 4;
  const unsigned index = GroupByXcd<kXcds>(workgroup, rows * columns);
  const unsigned band_tiles = kBandRows * columns;
  // A division by a variable would delay the workgroup's first load by some 30 instructions.
  const unsigned band = rows <= kBandRows ? 0 : index / band_tiles;
  const int first_row = static_cast<int>(band) * kBandRows;
  const unsigned height = Min(kBandRows, rows - first_row);
  const unsigned in_band = index - band * band_tiles;
  const unsigned column = height == 3 ? in_band / 3 : in_band >> height / 2;
  return {first_row + static_cast<int>(in_band - column * height), static_cast<int>(column)};
}

}  // namespace lockstep
