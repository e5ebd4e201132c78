// A streaming wave's rows of A or B, and their scales, on their way to the matrix unit.
//
// Adjacent lanes load adjacent chunks, as memory wants them. A fragment waits in registers, and
// then passes through the wave's own LDS, which deals it out as the matrix instruction wants it. A
// wave's LDS accesses run in order, so one fragment's room serves them all, and there is no
// barrier.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/gather.h"
#include "common/ops/gemm/kernel/operand.h"
#include "common/ops/gemm/kernel/stream_work.h"

namespace lockstep {

// Between one lane's access to LDS and another's.
LOCKSTEP_DEVICE void LaneFence() {
  __builtin_amdgcn_wave_barrier();
  CompilerFence();
}

// The rows of a tile, which are those of C or its columns.
struct StreamedRows {
  int first;
  int end;
  const int32_t* indices;

  // Rows past the end repeat the last.
  LOCKSTEP_DEVICE int Source(int row) const {
    return SourceRow(indices, Min(first + row, end - 1));
  }
};

template <GemmConfig kConfig, typename Chip, bool kIsB>
class StreamedOperand {
  using Mma = Chip::Mma;
  static constexpr FragmentLayout kFragment = Mma::kLayout;
  static constexpr int kWidening = kIsB ? kConfig.Kind().Widening() : 1;
  static constexpr int kRowBytes = kConfig.Kind().StepBytes() / kWidening;
  static constexpr TileLayout kLayout = Chip::FragmentInLds(kRowBytes);
  static constexpr CopyPlan kCopy = {kLayout, kFragment.wave_size};
  static constexpr int kPieces = kCopy.Pieces();
  static constexpr bool kGathers = kConfig.tile.loader == GemmLoader::kGeneral;
  static_assert(kFragment.extent == kStreamedRows && kPieces == kCopy.FullPieces());

 public:
  static constexpr int kFragments = (kIsB ? kConfig.tile.n : kConfig.tile.m) / kStreamedRows;
  using Stored = Words<kRowBytes / kFragment.Groups()>;  // A lane's share of a step.

  LOCKSTEP_DEVICE StreamedOperand(const StoredOperand& stored, const StreamedRows& rows,
                                  const StreamWork& work, LdsAddress lds)
      : stored_(stored),
        rows_(rows),
        lane_(work.lane),
        lds_(lds),
        k_bytes_(static_cast<unsigned>(work.k_end * SizeOf(kConfig.input)) / kWidening) {
    if constexpr (kGathers) return;
    const GemmInput& input = stored.input;
    // Offsets count from a row at which every stored tile starts.
    const int top = rows.indices != nullptr ? 0 : rows.first & -32;
    origin_ = stored.Data() + top * input.stride;
    int sources[kFragments * kPieces];
    const auto row_of = [&](int i) {
      return i / kPieces * kStreamedRows + kCopy.Source(lane_, i % kPieces).row;
    };
    if (rows.indices != nullptr) [[unlikely]] {
      Unroll<kFragments * kPieces>([&](int i) {
        sources[i] = ReadIndex(rows.indices, Min(rows.first + row_of(i), rows.end - 1));
      });
      Unroll<kFragments * kPieces>([&](int i) { PrecomputePerLane(sources[i]); });
    } else [[likely]] {
      Unroll<kFragments * kPieces>([&](int i) { sources[i] = rows.first - top + row_of(i); });
    }
    const auto set_offsets = [&](StorageOrder order) {
      Unroll<kFragments * kPieces>([&](int i) {
        const int offset = order.Offset({sources[i], kCopy.Source(lane_, i % kPieces).byte},
                                        static_cast<int>(input.stride));
        offsets_[i] = row_of(i) < rows.end - rows.first ? offset : GlobalView::kOutOfRange;
      });
    };
    if (input.order.row_bits != 0) [[unlikely]] {
      set_offsets(input.order);
    } else [[likely]] {
      set_offsets({});
    }
  }

  // Chooses the step that Fetch() takes. What lies past the wave's k or rows is not read.
  LOCKSTEP_DEVICE void Aim(int step) {
    step_origin_ = origin_ + stored_.input.order.Offset({0, step * kRowBytes}, int64_t{0});
    Unroll<kPieces>([&](int piece) {
      const int left = k_bytes_ - 1 - step * kRowBytes;
      masks_[piece] = (left - kCopy.Source(lane_, piece).byte) & GlobalView::kOutOfRange;
    });
  }

  LOCKSTEP_DEVICE void Fetch(int set, int fragment) {
    if constexpr (kGathers) return;
    const Buffer buffer(step_origin_, INT32_MAX);
    Unroll<kPieces>([&](int piece) {
      const int i = fragment * kPieces + piece;
      sets_[set][i] = buffer.Load<kChunkBytes>(offsets_[i] | masks_[piece]);
    });
  }

  // Takes a fragment of `step` through LDS. It may then be fetched anew.
  LOCKSTEP_DEVICE Stored Take(int set, int fragment, int step) const {
    if constexpr (kGathers) {
      using Copy = GatheringCopy<kCopy, SizeOf(kIsB ? kConfig.weights : kConfig.input)>;
      Copy{stored_.Data(), stored_.input, stored_.k_is_row, rows_.first + fragment * kStreamedRows,
           rows_.end,      k_bytes_,      rows_.indices,    lane_}
          .Fill(step, lds_);
    } else {
      Unroll<kPieces>([&](int piece) {
        WriteLds(lds_ + kCopy.Destination(lane_, piece), sets_[set][fragment * kPieces + piece]);
      });
    }
    LaneFence();
    constexpr int kRun = kIsB ? Mma::kRunOfB : Mma::kRunOfA;
    constexpr int kRead = Min(kRun, kChunkBytes);
    Stored words;
    Unroll<sizeof(Stored) / kRead>([&](int i) {
      const int run = i * kRead / kRun * kFragment.Groups() + kFragment.Group(lane_);
      const Coord at = {kFragment.Index(lane_), run * kRun + i * kRead % kRun};
      SetPart(words, i, ReadLds<kRead>(lds_ + kLayout.Offset(at)));
    });
    LaneFence();
    return words;
  }

 private:
  StoredOperand stored_;
  StreamedRows rows_;
  int lane_;
  LdsAddress lds_;
  int k_bytes_;
  const char* origin_ = nullptr;
  const char* step_origin_ = nullptr;
  int offsets_[kFragments * kPieces];
  int masks_[kPieces];
  Words<kChunkBytes> sets_[kConfig.tile.slots][kFragments * kPieces];
};

// A lane fetches the scales of one row, and LDS deals them out likewise.
template <GemmConfig kConfig, typename Chip, bool kIsB>
class StreamedScales {
  using Mma = Chip::Mma;
  static constexpr FragmentLayout kFragment = Mma::kLayout;
  static constexpr int kWaveSize = kFragment.wave_size;
  static constexpr int kLoads = CeilDiv(kIsB ? kConfig.tile.n : kConfig.tile.m, kWaveSize);
  static constexpr bool kIsMx = kConfig.scaling == StepScaling::kMx;
  static constexpr bool kWidens = kConfig.Kind().Widening() > 1;
  static constexpr int kWords = kWidens && !kIsB ? 0 : kConfig.ScaleWords();
  static constexpr bool kGathers = kConfig.tile.loader == GemmLoader::kGeneral;

 public:
  // A lane's scales for one step of a fragment.
  struct OfFragment {
    uint32_t words[Max(kWords, 1)] = {};

    LOCKSTEP_DEVICE float OfBlock() const { return kWords == 0 ? 1 : BitCast<float>(words[0]); }
    // As Mma takes them, for one of a step's slices of k.
    template <int kSlices>
    LOCKSTEP_DEVICE uint32_t OfSlice(int slice, int lane) const {
      if constexpr (!kIsMx || kWords == 0) return 0;
      constexpr int kBlocks = 4 * kWords / kSlices;
      const uint32_t word = words[slice * kBlocks / 4];
      if constexpr (Mma::kScaleBytes == 4) return word;
      const int block = slice * kBlocks % 4 + kFragment.Group(lane) * kBlocks / kFragment.Groups();
      return word >> 8 * block & 0xFF;
    }
  };

  LOCKSTEP_DEVICE StreamedScales(const StoredOperand& stored, const StreamedRows& rows,
                                 const StreamWork& work, LdsAddress lds)
      : stored_(stored), lane_(work.lane), lds_(lds) {
    if constexpr (kWords == 0) return;
    const GemmScales& scales = stored.scales;
    Unroll<kLoads>([&](int i) {
      rows_[i] = rows.Source(i * kWaveSize + lane_);
      // Without scales all strides are 0, and any readable word serves.
      sources_[i] = (IsAbsent() ? stored.Data() : scales.data) +
                    stored.batch * scales.batch_stride + scales.RowOffset(rows_[i]);
    });
  }

  LOCKSTEP_DEVICE void Fetch(int set, int step) {
    if constexpr (kGathers) return;
    Unroll<kWords * kLoads>([&](int i) {
      sets_[set][i] = ReadGlobal<uint32_t>(sources_[i % kLoads] +
                                           stored_.scales.WordOffset(step * kWords + i / kLoads));
    });
  }

  // Puts the scales of `step` into LDS. They may then be fetched anew.
  LOCKSTEP_DEVICE void Commit(int set, int step) const {
    const GemmScales& scales = stored_.scales;
    Unroll<kWords * kLoads>([&](int i) {
      uint32_t word = 0;
      if constexpr (kGathers) {
        word = Gather(rows_[i], step);
      } else {
        const bool is_last = step * kWords + i / kLoads >= scales.last_word;
        word = sets_[set][i] >> (is_last ? 8 * scales.overhang : 0);
        word =
            kIsMx ? word & (is_last ? scales.tail_mask : ~0U) : word << (scales.is_bf16 ? 16 : 0);
      }
      WriteLds(lds_ + 4 * (i * kWaveSize + lane_), IsAbsent() ? BitCast<uint32_t>(1.0F) : word);
    });
  }

  // A block's scale goes with a lane's results, and an MX scale with its operand.
  LOCKSTEP_DEVICE OfFragment Read(int fragment) const {
    const int row = kIsB && !kIsMx ? kFragment.ResultRow(lane_, 0) : kFragment.Index(lane_);
    OfFragment scales;
    Unroll<kWords>([&](int word) {
      scales.words[word] =
          ReadLds<4>(lds_ + 4 * (word * kLoads * kWaveSize + fragment * kStreamedRows + row))[0];
    });
    return scales;
  }

 private:
  // The kernels for fp8 weights serve those without block scales too.
  LOCKSTEP_DEVICE bool IsAbsent() const {
    return kWidens && !kIsMx && stored_.scaling == StepScaling::kNone;
  }

  LOCKSTEP_DEVICE uint32_t Gather(int row, int step) const {
    constexpr int kDepth = kIsMx ? kMxBlock : kScaleBlock;
    uint32_t word = 0;
    Unroll<kScaleBlock / kDepth>([&](int i) {
      const int k = step * kScaleBlock + i * kDepth;
      if (!IsAbsent() && k < stored_.Depth()) word |= stored_.ScaleBits(row, k) << 8 * i;
    });
    return word;
  }

  StoredOperand stored_;
  int lane_;
  LdsAddress lds_;
  int rows_[kLoads];
  const char* sources_[kLoads];
  uint32_t sets_[kConfig.tile.slots][Max(kWords, 1) * kLoads];
};

}  // namespace lockstep
