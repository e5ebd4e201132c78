// What the shared pieces of attention need from gfx942: its lane operations and its orders of
// channels.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "common/ops/attention/kernel/wave.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

template <DataType kType>
struct AttentionOps {
  static constexpr DataType kFp8 = kChipFp8;
  using Fp8Mma = Mfma<kFp8, 32>;
  static constexpr bool kPackedMath = false;
  template <int kDistance>
  static LOCKSTEP_DEVICE auto BothLanes(float value) {
    return PairAcross<kDistance>(value);
  }
  static LOCKSTEP_DEVICE bool Any(bool condition) { return AnyLane(condition); }

  // No NaN arises here that needs a check.
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    if constexpr (kType == DataType::kF16) return NarrowPair<kType>(low, high);
    return NarrowToBf16Unchecked(low, high);
  }
  // The vector unit limits the softmax, and rounding ties up spares it two instructions in five.
  static LOCKSTEP_DEVICE uint32_t NarrowProbs(float low, float high) {
    if constexpr (kType == DataType::kF16) return NarrowPair<kType>(low, high);
    return PickBytes(BitCast<uint32_t>(low) + 0x8000, BitCast<uint32_t>(high) + 0x8000, 0x07060302);
  }

  template <int kCodes>
  static LOCKSTEP_DEVICE Words<2 * kCodes> Widen(Registers<kCodes> codes) {
    return WidenFp8<kType, kCodes>(codes);
  }
  static LOCKSTEP_DEVICE void LdsBarrier() { gfx942::LdsBarrier(); }
};

// The kSpan channels that one lane transposed go to the same row of kSpan MFMAs. A lane gets runs
// of four rows, and so of 4 * kSpan channels. An odd last tile is read in an order that joins its
// runs up.
template <int kSpan, int kChannels>
struct OutputOrder {
  static constexpr int Channel(int run, int group) {
    return run / (2 * kSpan) * 32 * kSpan + (8 * RowRun(run) + 4 * group) * kSpan + Within(run, 0);
  }
  static constexpr int Value(int run, int i) {
    if (run >= kChannels / 64 * 4) return 8 * run + i;
    const int tile = run / (2 * kSpan) * kSpan + Within(run, i) % kSpan;
    return 16 * tile + 4 * RowRun(run) + Within(run, i) / kSpan;
  }

 private:
  static constexpr int RowRun(int run) { return run / (kSpan / 2) % 4; }
  static constexpr int Within(int run, int i) { return run % (kSpan / 2) * 8 + i; }
};

// A lane reads eight adjacent channels of each of its keys, and transposes them in registers.
class LatentValues {
 public:
  using Order = AdjacentChannels<kMfmaLayout, 8>;
  static constexpr int kPitch = 2 * kLatentKeyDim + 2 * kChunkBytes;
  static constexpr bool kAlternatesRows = false;
  static constexpr int RowOf(int key) { return key; }

  LOCKSTEP_DEVICE explicit LatentValues(LdsAddress share) {
    const int lane = LaneId<kWaveSize>();
    const LdsAddress first =
        share + kMfmaLayout.ResultRow(lane, 0) * kPitch + kMfmaLayout.Index(lane) * kChunkBytes;
    Unroll<8>([&](int i) {
      rows_[i / 4][i % 4] = ReadLds<kChunkBytes>(first + kMfmaLayout.ResultRow(0, i) * kPitch);
    });
  }

  LOCKSTEP_DEVICE Words<8> Operand(int tile, int index) const {
    return ChannelOfRows(rows_[index], tile);
  }

 private:
  Words<kChunkBytes> rows_[2][4];
};

}  // namespace lockstep::gfx942
