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
    const auto of = [&](GemmScales scales, int wanted, int extent) {
      scales.data += work.batch * scales.batch_stride;
      // An interleaved dword holds parts of two rows, so its group is needed whole.
      const int last = (extent - 1) | (scales.interleaved ? kScaleGroupRows - 1 : 0);
      return ScaleWord{scales, Min(wanted, last), index / kScaleGroupRows % kWords};
    };
    constexpr int kRowsOfA = kConfig.ScaleRowsOfA();
    constexpr int kRowsOfB = kConfig.ScaleRowsOfB();
    const int in_b = Min(row - kRowsOfA, kRowsOfB - 1) * (kConfig.tile.n / kRowsOfB);
    return index < kRowsOfA * kWords ? of(params.a_scales, work.origin.row + row, params.m)
                                     : of(params.b_scales, work.origin.column + in_b, params.n);
  }
};

// Where a thread finds its dwords of successive steps. Past the end of k, where the operands are
// zeros, it stays on a dword that exists.
template <GemmConfig kConfig, int kThreads>
class ScaleCursor {
  static constexpr int kWords = kConfig.ScaleWords();

 public:
  static constexpr int kPieces = kConfig.ScaleBytes(kThreads) / (4 * kThreads);

  LOCKSTEP_DEVICE ScaleCursor(const GemmParams& params, const GemmWork& work) {
    const int first = work.first_step * kWords;
    const int last = (params.k - 1) / (kGemmStepBytes / Max(1, kWords));
    // Where a whole piece is of one operand, this lets scalar instructions advance it.
    const int thread = ThreadId();
    __builtin_assume(thread >= 0 && thread < kThreads);
    Unroll<kPieces>([&](int piece) {
      const auto [scales, row, word] =
          ScaleWord<kConfig>::Of(piece * kThreads + thread, params, work);
      sources_[piece] =
          scales.data + scales.RowOffset(row) + Min(first + word, last) * scales.word_stride;
      steps_[piece] = kWords * static_cast<uint32_t>(scales.word_stride);
      words_left_ = last - first - word;  // A thread has the same word in every piece.
    });
  }

  LOCKSTEP_DEVICE const char* Source(int piece) const { return sources_[piece]; }
  static constexpr int Destination(int thread, int piece) {
    return 4 * (piece * kThreads + thread);
  }

  // All pieces move on in order.
  LOCKSTEP_DEVICE void Advance(int piece) {
    if (piece == 0) words_left_ -= kWords;
    sources_[piece] += words_left_ >= 0 ? steps_[piece] : 0;
  }

 private:
  const char* sources_[Max(1, kPieces)] = {};
  uint32_t steps_[Max(1, kPieces)] = {};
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
                                 bool interleaved)
      : one_per_group_(is_b && !kIsMx) {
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
    return kAddresses == 0 ? 0 : scales_[index][kIsMx ? slice : 0];
  }

 private:
  LOCKSTEP_DEVICE int GroupOffset(int row) const {
    return row / kScaleGroupRows * (one_per_group_ ? 4 : kGroupBytes);
  }

  bool one_per_group_;
  LdsAddress address_ = 0;
  uint32_t selector_ = 0;
  uint32_t scales_[kCount][kSlices];
  uint32_t gathered_[kCount];
};

}  // namespace lockstep
