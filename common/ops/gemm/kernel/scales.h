// Scales that change along k. They travel with their step through LDS, so they are as far ahead as
// the operands and need no wait of their own.
//
// In LDS the rows of A come first, then those of B. Each group of 32 rows holds its first dword of
// the step for all of them, then its second. Under kBlock a group of B has only one dword.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// The dword of a step's scales that lies at `index` in LDS.
template <GemmConfig kConfig>
struct ScaleWord {
  GemmScales scales;
  int row;   // Of the operand. Rows past its end repeat the last.
  int word;  // Within the step.

  static LOCKSTEP_DEVICE ScaleWord Of(int index, const GemmParams& params, const GemmWork& work) {
    constexpr int kWords = Max(1, kConfig.ScaleWords());
    const int row = index / (kScaleGroupRows * kWords) * kScaleGroupRows + index % kScaleGroupRows;
    const auto of = [&](GemmScales scales, int wanted, int extent, const int32_t* indices) {
      scales.data += work.batch * scales.batch_stride;
      // An interleaved dword holds parts of two rows, so its group is needed whole.
      const bool is_whole = kConfig.ReadsInterleavedScales() && scales.interleaved;
      const int last = (extent - 1) | (is_whole ? kScaleGroupRows - 1 : 0);
      return ScaleWord{scales, SourceRow(indices, Min(wanted, last)),
                       index / kScaleGroupRows % kWords};
    };
    constexpr int kRowsOfA = kConfig.ScaleRowsOfA();
    constexpr int kRowsOfB = kConfig.ScaleRowsOfB();
    const int in_b = Min(row - kRowsOfA, kRowsOfB - 1) * (kConfig.tile.n / kRowsOfB);
    return index < kRowsOfA * kWords
               ? of(params.a_scales, work.origin.row + row, work.m_end, work.a_indices)
               : of(params.b_scales, work.origin.column + in_b, params.n, nullptr);
  }

  // What the last step's dword should be, given what was read for it.
  LOCKSTEP_DEVICE uint32_t Tail(uint32_t as_read, int step, int k) const {
    if (kConfig.ReadsInterleavedScales() && scales.interleaved) {
      const int blocks = (k - step * kGemmStepBytes) / (kMxBlock / 2);
      const int block = 2 * word + row % kScaleGroupRows / 16;
      return as_read & ((block < blocks ? 0xFFFF : 0) | (block + 4 < blocks ? 0xFFFF0000 : 0));
    }
    return step * kConfig.ScaleWords() + word >= scales.last_word ? scales.Tail(as_read) : as_read;
  }
};

// Where a thread finds its dwords of successive steps. Past the end of k, where the operands are
// zeros, it stays on a dword that exists.
template <GemmConfig kConfig, int kThreads>
class ScaleCursor {
  static constexpr int kWords = kConfig.ScaleWords();
  static constexpr bool kHasTails =
      kConfig.scaling == StepScaling::kMx || kConfig.ReadsBf16Scales();

 public:
  static constexpr int kPieces = kConfig.ScaleBytes(kThreads) / (4 * kThreads);

  LOCKSTEP_DEVICE ScaleCursor(const GemmParams& params, const GemmWork& work) {
    const int first = work.first_step * kWords;
    // Where a whole piece is of one operand, this lets scalar instructions advance it.
    const int thread = ThreadId();
    __builtin_assume(thread >= 0 && thread < kThreads);
    Unroll<kPieces>([&](int piece) {
      const auto [scales, row, word] =
          ScaleWord<kConfig>::Of(piece * kThreads + thread, params, work);
      sources_[piece] = scales.data + scales.RowOffset(row) + scales.WordOffset(first + word);
      steps_[piece] = kWords * static_cast<uint32_t>(scales.word_stride);
      last_steps_[piece] = steps_[piece] - (kHasTails ? scales.overhang : 0);
      tail_shifts_[piece] = 8 * scales.overhang;
      tail_masks_[piece] = scales.tail_mask;
      // A thread has the same word in every piece.
      words_left_ = params.b_scales.last_word - first - word;
    });
  }

  LOCKSTEP_DEVICE const char* Source(int piece) const { return sources_[piece]; }
  static constexpr int Destination(int thread, int piece) {
    return 4 * (piece * kThreads + thread);
  }

  // All pieces move on in order.
  LOCKSTEP_DEVICE void Advance(int piece) {
    if (piece == 0) words_left_ -= kWords;
    const uint32_t step = steps_[piece];
    const uint32_t last_step = last_steps_[piece];
    sources_[piece] += words_left_ > 0 ? step : words_left_ == 0 ? last_step : 0;
  }

  // For scales that pass through registers: what was read from Source() while IsAtEnd() needs
  // Tail().
  LOCKSTEP_DEVICE bool IsAtEnd() const { return words_left_ <= 0; }
  LOCKSTEP_DEVICE uint32_t Tail(int piece, uint32_t as_read) const {
    return as_read >> tail_shifts_[piece] & tail_masks_[piece];
  }

  // 1 if the scales of the workgroup's last step need Tail(), and else 0.
  static LOCKSTEP_DEVICE int TailSteps(const GemmParams& params, const GemmWork& work) {
    return kHasTails && params.scales_have_tail && work.k_end == params.k ? 1 : 0;
  }

  // For scales that go straight to LDS. Once the last step's have landed, and while no wave reads
  // them, each thread applies Tail() to its own.
  static LOCKSTEP_DEVICE void TailInLds(GemmWork work, LdsAddress scales) {
    const auto& params = FreshKernelArgument<GemmParams>();
    work.a_indices = nullptr;
    const int thread = PinnedPerLane(work.wave) * (kThreads / kConfig.tile.Waves()) +
                       LaneId<kThreads / kConfig.tile.Waves()>();
#pragma nounroll
    for (int piece = 0; piece < kPieces; ++piece) {
      const LdsAddress address = scales + Destination(thread, piece);
      const auto at = ScaleWord<kConfig>::Of(piece * kThreads + thread, params, work);
      WriteLds(address,
               at.Tail(ReadLds<4>(address)[0], work.first_step + work.steps - 1, params.k));
    }
  }

 private:
  const char* sources_[Max(1, kPieces)] = {};
  uint32_t steps_[Max(1, kPieces)] = {};
  uint32_t last_steps_[Max(1, kPieces)] = {};
  uint32_t tail_shifts_[Max(1, kPieces)] = {};
  uint32_t tail_masks_[Max(1, kPieces)] = {};
  int words_left_ = 0;
};

// A wave's scales for kCount fragments of one operand. A lane has one f32 a step, or for each slice
// of k what Mma takes: the codes of four blocks, or the code of the lane's own block.
template <GemmConfig kConfig, typename Mma, int kCount, int kSlices>
class ScaleFragments {
  static constexpr FragmentLayout kFragment = Mma::kLayout;
  static constexpr bool kIsMx = kConfig.scaling == StepScaling::kMx;
  static constexpr bool kReadsBytes =
      kIsMx && Mma::kScaleBytes == 1 && !kConfig.ReadsInterleavedScales();
  static constexpr int kBlocksPerSlice = 4 * kConfig.ScaleWords() / kSlices;
  static constexpr int kGroupBytes = 4 * kScaleGroupRows * kConfig.ScaleWords();

 public:
  // In either order, two dwords hold a lane's codes for all four slices. They are gathered into
  // one, whose bytes the matrix instruction selects.
  static constexpr bool kGathers = kConfig.ReadsInterleavedScales();
  static constexpr int kAddresses = kConfig.ScaleWords() > 0 ? 1 : 0;

  // `first` is the wave's first row of the operand's tile, and starts a group.
  LOCKSTEP_DEVICE ScaleFragments(int lane, int first, LdsAddress scales, bool is_b,
                                 const GemmScales& stored)
      : one_per_group_(is_b && !kIsMx),
        shift_(kConfig.ReadsBf16Scales() && stored.is_bf16 ? 16 : 0) {
    const bool interleaved = stored.interleaved;
    if constexpr (kAddresses == 0) return;
    if (is_b) scales += kConfig.ScaleRowsOfA() / kScaleGroupRows * kGroupBytes;
    const int row = one_per_group_ ? 0 : kFragment.Index(lane);
    const int block =
        kReadsBytes || kGathers ? kFragment.Group(lane) * kBlocksPerSlice / kFragment.Groups() : 0;
    int offset = TiledScaleOffset(row, block);
    if constexpr (kGathers) {
      if (interleaved) offset = InterleavedScaleOffset(row, block);
      selector_ = (interleaved ? 0x06020400 : 0x06040200) + (offset & 3) * 0x01010101;
      offset &= ~3;
    }
    address_ = Opaque(scales + GroupOffset(first) + offset);
  }

  LOCKSTEP_DEVICE void MoveAddress(int bytes) { address_ = PinnedPerLane(address_ + bytes); }

  LOCKSTEP_DEVICE void Read(int index, int slice) {
    if (kAddresses == 0 || (!kIsMx && slice > 0) || (kGathers && slice > 1)) return;
    const int row = index * kFragment.extent;
    const LdsAddress address = address_ + GroupOffset(row) +
                               TiledScaleOffset(one_per_group_ ? 0 : row % kScaleGroupRows,
                                                slice * (kGathers ? 4 : kBlocksPerSlice));
    scales_[index][slice] = kReadsBytes
                                ? ReadWithoutImplicitWait<uint8_t>(LdsPointer<uint8_t>(address))
                                : ReadLds<4>(address)[0];
  }

  // Call it before a loop. The compiler would carry codes round it as bytes, and widen them again.
  LOCKSTEP_DEVICE void KeepWide() {
    if constexpr (kReadsBytes) {
      Unroll<kCount * kSlices>([&](int i) {
        scales_[i / kSlices][i % kSlices] = Opaque(scales_[i / kSlices][i % kSlices]);
      });
    }
  }

  LOCKSTEP_DEVICE uint32_t Get(int index, int slice) {
    if constexpr (kGathers) {
      if (slice == 0)
        gathered_[index] = __builtin_amdgcn_perm(scales_[index][1], scales_[index][0], selector_);
      return gathered_[index];
    }
    return kAddresses == 0 ? 0 : kIsMx ? scales_[index][slice] : scales_[index][0] << shift_;
  }

 private:
  LOCKSTEP_DEVICE int GroupOffset(int row) const {
    return row / kScaleGroupRows * (one_per_group_ ? 4 : kGroupBytes);
  }

  bool one_per_group_;
  int shift_;  // Makes an f32 of a block's scale.
  LdsAddress address_ = 0;
  uint32_t selector_ = 0;
  uint32_t scales_[kCount][kSlices];
  uint32_t gathered_[kCount];
};

}  // namespace lockstep
