// The loader of the general kernels, for any transposes, tiles and alignment.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/kernel/groups.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// Copies steps of one operand into LDS with k along the rows. Bytes past the end of k are zeros.
// Rows past the operand's end repeat its last, since their results are never stored.
template <CopyPlan kPlan, int kElementBytes>
struct GatheringCopy {
  static_assert(kPlan.Pieces() == kPlan.FullPieces());
  const char* data;
  const GemmInput& input;
  bool k_is_row;
  int first;
  int extent;
  int k_bytes;
  const int32_t* indices;  // See SourceRow().
  int thread;

  LOCKSTEP_DEVICE void Fill(int step, LdsAddress tile) const {
    const auto wanted = [&](int piece) {
      const Coord at = kPlan.Source(thread, piece);
      return Coord{SourceRow(indices, Min(first + at.row, extent - 1)),
                   step * kPlan.layout.row_bytes + at.byte};
    };
    if (!k_is_row && (step + 1) * kPlan.layout.row_bytes <= k_bytes) {
      Words<kChunkBytes> chunks[kPlan.Pieces()];
      Unroll<kPlan.Pieces()>(
          [&](int piece) { chunks[piece] = ReadGlobal<Words<kChunkBytes>>(At(wanted(piece))); });
      Unroll<kPlan.Pieces()>([&](int piece) { Write(piece, tile, chunks[piece]); });
      return;
    }
#pragma nounroll
    for (int piece = 0; piece < kPlan.Pieces(); ++piece) Write(piece, tile, Gather(wanted(piece)));
  }

 private:
  LOCKSTEP_DEVICE const char* At(Coord stored) const {
    return data + input.order.Offset(stored, input.stride);
  }

  // Element by element. A chunk never leaves its tile, so its elements are evenly spaced.
  LOCKSTEP_DEVICE Words<kChunkBytes> Gather(Coord at) const {
    using Element = std::conditional_t<kElementBytes == 1, uint8_t, uint16_t>;
    Words<kChunkBytes> chunk = {};
    const int count = (k_bytes - at.byte) / kElementBytes;
    if (count <= 0) return chunk;
    const bool is_tiled = input.order.row_bits > 0;
    const int64_t down = is_tiled ? int64_t{1} << input.order.byte_bits : input.stride;
    const int64_t pitch = k_is_row ? down : kElementBytes;
    const char* source = At(k_is_row ? Coord{at.byte / kElementBytes, at.row * kElementBytes} : at);
    Unroll<kChunkBytes / kElementBytes>([&](int i) {
      const uint32_t element = ReadGlobal<Element>(source);
      chunk[i * kElementBytes / 4] |= (i < count ? element : 0) << (i * kElementBytes % 4 * 8);
      source += i + 1 < count ? pitch : 0;
    });
    return chunk;
  }

  LOCKSTEP_DEVICE void Write(int piece, LdsAddress tile, Words<kChunkBytes> chunk) const {
    // Padding may leave rows aligned to only half a chunk.
    constexpr int kBytes = kPlan.layout.pad_bytes % kChunkBytes == 0 ? kChunkBytes : 8;
    Unroll<kChunkBytes / kBytes>([&](int i) {
      WriteLds(tile + kPlan.Destination(thread, piece) + i * kBytes, Part<kBytes>(chunk, i));
    });
  }
};

}  // namespace lockstep
