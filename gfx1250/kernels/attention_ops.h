// What the shared pieces of attention need from gfx1250: its lane operations and its orders of
// channels.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <DataType kType>
struct AttentionOps {
  static constexpr DataType kFp8 = kChipFp8;
  using Fp8Mma = Wmma<kFp8>;
  static constexpr bool kPackedMath = true;
  template <int kDistance>
    requires(kDistance == 16)
  static LOCKSTEP_DEVICE auto BothLanes(float value) {
    return PairAcrossHalves(value);
  }
  static LOCKSTEP_DEVICE bool Any(bool condition) { return AnyLane(condition); }
  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowPair<kType>(low, high);
  }
  static LOCKSTEP_DEVICE uint32_t NarrowProbs(float low, float high) { return Narrow(low, high); }

  template <int kCodes>
  static LOCKSTEP_DEVICE Words<2 * kCodes> Widen(Registers<kCodes> codes) {
    return WidenFp8<kType, kCodes>(codes);
  }
  static LOCKSTEP_DEVICE void LdsBarrier() { gfx1250::LdsBarrier(); }
};

struct OutputOrder {
  static constexpr int Channel(int run, int group) { return 16 * run + 8 * group; }
  static constexpr int Value(int run, int i) { return 8 * run + i; }
};

// The key, and the byte of a tile's channels, that a lane gives to a transposing read of V.
LOCKSTEP_DEVICE Coord TransposingSource(int lane) {
  return {lane / 16 * 8 + lane % 8, lane / 8 % 2 * kChunkBytes};
}

class LatentValues {
 public:
  using Order = OutputOrder;
  static constexpr int kPitch = 2 * kLatentKeyDim + kChunkBytes;
  static constexpr bool kAlternatesRows = true;
  // The eight keys of a transposing read lie two rows apart, and so in different banks.
  static constexpr int RowOf(int key) { return (key & 16) | (key & 7) << 1 | (key >> 3 & 1); }

  LOCKSTEP_DEVICE explicit LatentValues(LdsAddress share) {
    const Coord at = TransposingSource(LaneId<kWaveSize>());
    const LdsAddress first = Opaque(share + RowOf(at.row) * kPitch + at.byte);
    Unroll<16>([&](int i) {
      SetPart(operands_[i / 2], i % 2,
              ReadLdsTransposed<2>(first + i % 2 * 16 * kPitch + i / 2 * 32));
    });
  }

  LOCKSTEP_DEVICE Words<32> Operand(int tile, int /*index*/) const { return operands_[tile]; }

 private:
  Words<32> operands_[8];
};

}  // namespace lockstep::gfx1250
