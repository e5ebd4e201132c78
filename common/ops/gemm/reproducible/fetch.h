// A fragment's way from memory to its digits, in any type and layout.
//
// Adjacent lanes load adjacent chunks, as memory wants them. The chunks wait in registers, and then
// pass through the wave's own LDS, which deals them out as the matrix instruction wants them.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/lanes.h"
#include "common/device/layout.h"
#include "common/device/reproducible/elements.h"
#include "common/ops/gemm/kernel/operand.h"
#include "common/ops/gemm/kernel/output.h"
#include "common/ops/gemm/kernel/stream_operand.h"
#include "common/ops/gemm/reproducible/chip.h"
#include "common/ops/gemm/reproducible/config.h"
#include "common/ops/gemm/reproducible/digits.h"

namespace lockstep::reproducible::gemm {

// A or B, of one product.
struct Operand : StoredOperand {
  static LOCKSTEP_DEVICE Operand Of(const Params& params, bool is_b, int batch) {
    Operand operand = {is_b ? B(params, params.kind, batch) : A(params, params.kind, batch),
                       is_b ? params.sides[1].is_chunked : params.sides[0].is_chunked};
    // The compiler would read these anew in a loop, and wait for them.
    const auto pin = []<typename T>(T& field) {
      field = static_cast<T>(Pinned(Uniform(static_cast<int>(field))));
    };
    pin(operand.type), pin(operand.scaling), pin(operand.k_is_row), pin(operand.is_chunked);
    pin(operand.has_bf16_scales), pin(operand.extent);
    return operand;
  }

  // Whether every run lies side by side, and is whole.
  LOCKSTEP_DEVICE bool HasWholeRuns() const { return !k_is_row && Depth() % kRun == 0; }

  // The run at `address`, of which the first `count` values exist, and the others are zeros.
  LOCKSTEP_DEVICE StoredRun GatherRun(const char* address, int count) const {
    if (count <= 0) return {};
    if (HasWholeRuns()) return ReadRun(address, Bits());
    return Bits() == 16 ? GatherElements<uint16_t>(address, count)
                        : GatherElements<uint8_t>(address, count);
  }

  // No run leaves a preshuffled tile.
  template <typename Element>
  LOCKSTEP_DEVICE StoredRun GatherElements(const char* address, int count) const {
    constexpr int kSize = sizeof(Element);
    const int64_t pitch = Offset(0, 1);
    StoredRun run = {};
    Unroll<kRun>([&](int i) {
      const uint32_t bits = ReadGlobal<Element>(address + (i < count ? i * pitch : 0));
      run[i * kSize / 4] |= (i < count ? bits : 0) << i * kSize % 4 * 8;
    });
    return run;
  }

  bool is_chunked;
  bool has_bf16_scales = scales.is_bf16;
};

// Which fragment of an operand.
struct Place {
  int first;  // Along m or n.
  int end;
  int block;  // It may lie past the end of k.
  // Whether the rows come from a_indices.
  bool is_gathered;
  // The row of the operand that this lane's row of the fragment stands for, or any that exists.
  int source;
};

// A fragment's values as they are stored, in LDS. The padding is against bank conflicts.
inline constexpr int kStoredPitch = 2 * kBlock + kChunkBytes;
inline constexpr int kStoredBytes = kFragmentRows * kStoredPitch;

// Where a lane's loads of a fragment go. Every type has as many, so that the waits can be counted.
struct Chunks {
  static constexpr int kPieces = kFragmentRows * 2 * kBlock / kChunkBytes / kWaveSize;

  // Of the first piece, in the fragment as it is stored. The others lie in the rows below.
  static LOCKSTEP_DEVICE Coord At(bool k_is_row) {
    const int bits = k_is_row ? 1 : 4;
    const int lane = FreshLane();
    return {lane >> bits, (lane & ((1 << bits) - 1)) * kChunkBytes};
  }

  static LOCKSTEP_DEVICE const char* Origin(const Operand& from, const Place& place) {
    return from.Data() + from.Offset(place.is_gathered ? 0 : place.first, place.block * kBlock);
  }

  static LOCKSTEP_DEVICE Chunks Of(const Operand& from, const Place& place) {
    const int across = from.is_chunked ? Min(place.end - place.first, kFragmentRows) : 0;
    const int along = Max(Min(from.Depth() - place.block * kBlock, kBlock), 0);
    const Coord end = {from.k_is_row ? along : across,
                       (from.k_is_row ? across : along) * from.Bits() / 8};
    const int stride = from.is_chunked ? static_cast<int>(from.input.stride) : 0;
    Chunks chunks = {Origin(from, place)};
    const StorageOrder& order = from.input.order;
    const Coord first = At(from.k_is_row);
    const int piece_rows = from.k_is_row ? kWaveSize / 2 : kWaveSize / 16;
    const int in_piece = order.Offset(first, stride);
    Unroll<kPieces>([&](int piece) {
      chunks.offsets[piece] = in_piece + order.Offset({piece * piece_rows, 0}, stride);
    });
    if (place.is_gathered) [[unlikely]] {
      Unroll<kPieces>([&](int piece) {
        chunks.offsets[piece] =
            FromLane(first.row + piece * piece_rows, place.source) * stride + first.byte;
      });
    }
    const int rows_left = first.byte < end.byte ? end.row - first.row : 0;
    Unroll<kPieces>([&](int piece) {
      chunks.offsets[piece] |= (rows_left - 1 - piece * piece_rows) & GlobalView::kOutOfRange;
    });
    return chunks;
  }

  const char* origin;
  int bytes = INT32_MAX;  // With 0, nothing is read.
  int offsets[kPieces] = {};
};

// The fragments of B from some column on. Those that reach no edge have the same offsets, and are
// evenly spaced.
class Columns {
 public:
  LOCKSTEP_DEVICE Columns(const Operand& from, int first)
      : first_(first),
        chunks_(Chunks::Of(from, {first, first + kFragmentRows, 0, false, 0})),
        pitch_(Pinned(static_cast<int>(from.Offset(kFragmentRows, 0)))),
        block_pitch_(Pinned(static_cast<int>(from.Offset(0, kBlock)))),
        blocks_(Pinned(from.Depth() / kBlock)) {
    // Not so in preshuffled tiles of two fragments.
    const bool is_even = from.Offset(2 * kFragmentRows, 0) == 2 * int64_t{pitch_};
    count_ = Pinned(is_even ? (from.extent - first) / kFragmentRows : 0);
    chunks_.origin = Pinned(chunks_.origin);
  }

  LOCKSTEP_DEVICE Place PlaceOf(const Operand& from, int fragment, int block) const {
    const int first = first_ + fragment * kFragmentRows;
    return {first, from.extent, block, false, Min(first + kLayout.Index(Lane()), from.extent - 1)};
  }

  // One that is not wanted is not read, but has its loads, so that the waits can be counted.
  LOCKSTEP_DEVICE Chunks ChunksOf(const Operand& from, int fragment, int block,
                                  bool is_wanted = true) const {
    Chunks chunks = chunks_;
    chunks.origin += uint64_t{static_cast<unsigned>(fragment)} * pitch_ +
                     uint64_t{static_cast<unsigned>(block)} * block_pitch_;
    if (is_wanted && (fragment >= count_ || block >= blocks_)) [[unlikely]] {
      chunks = Chunks::Of(from, PlaceOf(from, fragment, block));
    }
    if (!is_wanted) chunks.bytes = 0;
    return chunks;
  }

 private:
  int first_;
  Chunks chunks_;
  unsigned pitch_;
  unsigned block_pitch_;
  int blocks_;
  int count_;
};

class FetchedFragment {
 public:
  LOCKSTEP_DEVICE void Fetch(const Operand& from, const Place& place, const Chunks& chunks) {
    if (from.scaling != StepScaling::kNone) [[unlikely]]
      FetchScales(from, place);
    const Buffer buffer(chunks.origin, chunks.bytes);
    Unroll<Chunks::kPieces>(
        [&](int piece) { pieces_[piece] = buffer.Load<kChunkBytes>(chunks.offsets[piece]); });
  }

  // Puts the fragment into kStoredBytes of LDS, and gives its scales. Another may then be fetched.
  LOCKSTEP_DEVICE FetchedNumber Commit(const Operand& from, const Place& place,
                                       LdsAddress lds) const {
    LaneFence();
    if (from.is_chunked && !from.k_is_row) [[likely]] {
      const LdsAddress first = lds + Lane() / 16 * kStoredPitch + Lane() % 16 * kChunkBytes;
      Unroll<Chunks::kPieces>([&](int piece) {
        WriteLds(first + piece * (kWaveSize / 16) * kStoredPitch, pieces_[piece]);
      });
    } else [[unlikely]] {
      if (!from.is_chunked) {
        Gather(from, place, lds);
      } else {
        from.Bits() == 16 ? Transpose<uint16_t>(lds) : Transpose<uint8_t>(lds);
      }
    }
    LaneFence();
    return scales_;
  }

 private:
  LOCKSTEP_DEVICE void FetchScales(const Operand& from, const Place& place) {
    if (from.scaling == StepScaling::kBlock) {
      const GemmScales& scales = from.scales;
      scales_ = ReadF32OrBf16(scales.data + from.batch * scales.batch_stride +
                                  scales.RowOffset(place.source) +
                                  Min(place.block, scales.last_word) * scales.word_stride,
                              scales.is_bf16);
      return;
    }
    Unroll<kLaneValues / kMxBlock>([&](int i) {
      const int k = place.block * kBlock + kLayout.Group(FreshLane()) * kLaneValues + i * kMxBlock;
      (i == 0 ? scales_.low : scales_.high) =
          from.ScaleBits(place.source, Min(k, from.Depth() - 1));
    });
  }

  template <typename Element>
  LOCKSTEP_DEVICE void Transpose(LdsAddress lds) const {
    constexpr int kSize = sizeof(Element);
    const Coord at = Chunks::At(/*k_is_row=*/true);
    if (at.byte >= kFragmentRows * kSize) return;
    const LdsAddress first = lds + at.byte / kSize * kStoredPitch + at.row * kSize;
    Unroll<Chunks::kPieces>([&](int piece) {
      Unroll<kChunkBytes / kSize>([&](int i) {
        WriteLds<Element>(first + i * kStoredPitch + piece * (kWaveSize / 2) * kSize,
                          pieces_[piece][i * kSize / 4] >> i * kSize % 4 * 8);
      });
    });
  }

  static LOCKSTEP_DEVICE void Gather(const Operand& from, const Place& place, LdsAddress lds) {
    const int lane = FreshLane();
#pragma nounroll
    for (int i = 0; i < kLaneRuns; ++i) {
      const int run = kLayout.Group(lane) * kLaneRuns + i;
      const int k = place.block * kBlock + run * kRun;
      const StoredRun values =
          from.GatherRun(from.Data() + from.Offset(place.source, k), from.Depth() - k);
      const LdsAddress to = lds + kLayout.Index(lane) * kStoredPitch + run * from.Bits();
      Unroll<4>([&](int word) {
        // A load that this path left open would make the compiler wait on the usual one.
        PrecomputePerLane(values[word]);
        if (4 * word < from.Bits()) WriteLds<uint32_t>(to + 4 * word, values[word]);
      });
    }
  }

  Words<kChunkBytes> pieces_[Chunks::kPieces];
  FetchedNumber scales_;  // A block's scale, or the codes of the lane's one or two MX blocks.
};

template <DataType kType>
LOCKSTEP_DEVICE void ReadValues(LdsAddress lds, Floats<kRun> (&runs)[kLaneRuns]) {
  constexpr int kRunBytes = BitsOf(kType);
  const LdsAddress first =
      lds + kLayout.Index(Lane()) * kStoredPitch + kLayout.Group(Lane()) * kLaneRuns * kRunBytes;
  Words<kLaneRuns * kRunBytes> stored;
  Unroll<sizeof(stored) / kChunkBytes>(
      [&](int i) { SetPart(stored, i, ReadLds<kChunkBytes>(first + i * kChunkBytes)); });
  Unroll<kLaneRuns>([&](int i) {
    StoredRun run = {};
    SetPart(run, 0, Part<kRunBytes>(stored, i));
    runs[i] = Widen(kType, run);
  });
}

// Of a fragment that has been committed.
LOCKSTEP_DEVICE Fragment SliceStored(const Operand& from, FetchedNumber scales, LdsAddress lds) {
  using enum DataType;
  Floats<kRun> runs[kLaneRuns];
  if (__builtin_expect(static_cast<int>(from.type == kBf16), 1) != 0) {
    ReadValues<kBf16>(lds, runs);
  } else if (from.type == kF16) {
    ReadValues<kF16>(lds, runs);
  } else if (from.type == kF8E4M3) {
    ReadValues<kF8E4M3>(lds, runs);
  } else if (from.type == kF8E4M3Fnuz) {
    ReadValues<kF8E4M3Fnuz>(lds, runs);
  } else {
    ReadValues<kF4E2M1x2>(lds, runs);
  }
  LaneFence();
  if (from.scaling == StepScaling::kMx) [[unlikely]] {
    const float factors[] = {Opaque(from.Scale(scales.low)), Opaque(from.Scale(scales.high))};
    Unroll<kLaneRuns>([&](int i) { runs[i] *= factors[i * kRun / kMxBlock]; });
  }
  return Slice(runs, from.scaling == StepScaling::kBlock
                         ? BitCast<float>(scales.Bits(from.has_bf16_scales))
                         : 1);
}

}  // namespace lockstep::reproducible::gemm
