// A matrix in global memory, as the copies into LDS see it. For host and device.
#pragma once

#include <cstdint>

#include "common/device/layout.h"

namespace lockstep {

// The part of a matrix from some origin on. A copy takes the tile at that origin, reads nothing
// outside the view, and fills the rest of the tile with zeros.
struct GlobalView {
  static constexpr int kOutOfRange = INT32_MIN;

  const char* origin = nullptr;
  int64_t stride = 0;  // Bytes between rows; at least the length of a row.
  // What remains from the origin. Zero or negative past the matrix.
  int rows = 0;
  int row_bytes = 0;
  // The length of a row before the origin moved; zero if the matrix has no rows.
  int whole_row_bytes = 0;

  static constexpr GlobalView Of(const char* data, int64_t stride, int rows, int row_bytes) {
    return {data, stride, rows, row_bytes, rows > 0 ? row_bytes : 0};
  }

  constexpr GlobalView From(Coord at) const {
    return {origin + (at.row * stride + at.byte), stride, rows - at.row, row_bytes - at.byte,
            whole_row_bytes};
  }

  constexpr bool Contains(Coord at) const { return at.row < rows && at.byte < row_bytes; }

  // For buffer loads of a tile whose rows span less than 2^31 bytes. The descriptor's size cuts
  // off missing rows, and a lane past the end of its row gets an offset beyond any such size.
  constexpr int BufferBytes(int tile_rows) const {
    // Not written as a clamp, which the compiler would move to the vector unit.
    const unsigned bytes = Min(rows, tile_rows) * static_cast<unsigned>(stride);
    return rows > 0 ? static_cast<int>(bytes) : 0;
  }
  constexpr int BufferOffset(Coord at) const {
    // Branch-free: the difference is negative, and so has the top bit set, past the row's end.
    return (at.row * static_cast<int>(stride) + at.byte) |
           ((row_bytes - 1 - at.byte) & kOutOfRange);
  }
};

}  // namespace lockstep
