// What the shared pieces of attention need from gfx950: its lane operations and its orders of
// channels.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/device/number_formats.h"
#include "common/ops/attention/config.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <DataType kType>
struct AttentionOps {
  static constexpr DataType kFp8 = kChipFp8;
  using Fp8Mma = ScaledMfma<kFp8>;
  static constexpr bool kPackedMath = false;
  template <int kDistance>
  static LOCKSTEP_DEVICE auto BothLanes(float value) {
    return PairAcross<kDistance>(value);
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
  static LOCKSTEP_DEVICE void LdsBarrier() { gfx950::LdsBarrier(); }
};

// An MFMA leaves a lane with runs of four channels. The reads of V trade the middle two of every
// four runs, so that they join up.
struct OutputOrder {
  static constexpr int Channel(int run, int group) { return 16 * run + 8 * group; }
  static constexpr int Value(int run, int i) { return 8 * run + i; }
};

// The key, and the byte of a tile's channels, that a lane gives to a transposing read of V.
LOCKSTEP_DEVICE Coord TransposingSource(int lane) {
  const int run = lane / 16 % 2 * 4 + lane % 2 * 2 + lane / 2 % 2;  // See OutputOrder.
  return {lane / 32 * 4 + lane % 16 / 4, 8 * run};
}

// Two tiles take alternate runs of four channels, so that a lane's runs join up.
class LatentValues {
 public:
  struct Order {
    static constexpr int Channel(int run, int group) { return 32 * run + 8 * group; }
    static constexpr int Value(int run, int i) { return 8 * run + i; }
  };
  static constexpr int kPitch = 2 * kLatentKeyDim + 2 * kChunkBytes;
  static constexpr bool kAlternatesRows = false;
  static constexpr int RowOf(int key) { return key; }

  LOCKSTEP_DEVICE explicit LatentValues(LdsAddress share) {
    const int lane = LaneId<kWaveSize>();
    const LdsAddress first = share + lane / 4 * kPitch + lane % 4 * kChunkBytes;
    Unroll<16>([&](int i) {
      const int tile = i / 2;
      SetPart(operands_[tile], i % 2,
              ReadLdsTransposed<2>(first + i % 2 * 16 * kPitch + tile / 2 * 64 + tile % 2 * 8));
    });
  }

  LOCKSTEP_DEVICE Words<16> Operand(int tile, int /*index*/) const { return operands_[tile]; }

 private:
  Words<16> operands_[8];
};

}  // namespace lockstep::gfx950
