// The instructions and the pace of reproducible attention on gfx942.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "gfx942/kernels/integer_mma.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

struct ReproducibleAttention {
  using Mma = IntegerMma;

  // Workgroups, for heads of up to 128 channels.
  static constexpr int kDecodesPerUnit = 1;
  // The two waves of a SIMD take their softmax on either side of a barrier, each under the other's
  // products.
  static constexpr int kFirstLateWave = 4;
  static constexpr int kProductsPriority = 1;
  // How far reads of LDS run ahead of the products.
  static constexpr int kDigitsInFlight = 2;

  // A stage takes most of LDS, so the next one waits in registers.
  template <int kDigitBytes, int kTableBytes, int kWaves>
  class StageCopy {
    static constexpr int kWaveBytes = kWaveSize * kChunkBytes;
    static constexpr int kPieces = kDigitBytes / kWaves / kWaveBytes;

   public:
    static constexpr int kSlots = 1;
    static constexpr int kSteps = kPieces + 1;

    LOCKSTEP_DEVICE explicit StageCopy(int wave) : wave_(wave) {}

    // Without a stage it still loads, from an empty buffer. That frees the registers until then.
    LOCKSTEP_DEVICE void Begin(const char* stage, bool is_wanted, LdsAddress /*slot*/) {
      stage_ = stage;
      is_wanted_ = is_wanted;
    }
    LOCKSTEP_DEVICE void Step(int step) {
      if (step < kPieces) {
        pieces_[step] = From(PieceAt(step), kWaveBytes).template Load<kChunkBytes>(InPiece());
      } else {
        tables_ = From(kDigitBytes, kTableBytes).template Load<4>(InTables());
      }
    }
    LOCKSTEP_DEVICE void Finish(LdsAddress slot) const {
      LdsBarrier();
      const LdsAddress own = PinnedPerLane(InPiece()) + slot + PieceAt(0);
      Unroll<kPieces>([&](int i) { WriteLds(own + i * kWaveBytes, pieces_[i]); });
      if (wave_ * kWaveSize * 4 < kTableBytes) WriteLds(slot + kDigitBytes + InTables(), tables_);
      LdsBarrier();
    }

   private:
    // No register is to spare for a lane's offsets but that which reads of the stage need too.
    static LOCKSTEP_DEVICE int InPiece() { return LaneId<kWaveSize>() * kChunkBytes; }
    LOCKSTEP_DEVICE int InTables() const {
      return (PinnedPerLane(InPiece()) >> 2) + wave_ * kWaveSize * 4;
    }
    LOCKSTEP_DEVICE int PieceAt(int piece) const { return (wave_ * kPieces + piece) * kWaveBytes; }
    LOCKSTEP_DEVICE Buffer From(int offset, int bytes) const {
      return {stage_ + offset, is_wanted_ ? bytes : 0};
    }

    int wave_;
    const char* stage_ = nullptr;
    bool is_wanted_ = false;
    Words<kChunkBytes> pieces_[kPieces];
    Words<4> tables_;
  };

  template <int kDistance>
  static LOCKSTEP_DEVICE Vector<float, 2> BothLanes(float value) {
    return PairAcross<kDistance>(value);
  }

  // Of values among which a NaN may go unnoticed. The compiler would first quieten each.
  static LOCKSTEP_DEVICE float Largest(float a, float b, float c) {
    float largest;
    asm("v_max3_f32 %0, %1, %2, %3" : "=v"(largest) : "v"(a), "v"(b), "v"(c));
    return largest;
  }
  static LOCKSTEP_DEVICE float LargestMagnitude(float a, float b, float c) {
    float largest;
    asm("v_max3_f32 %0, |%1|, |%2|, |%3|" : "=v"(largest) : "v"(a), "v"(b), "v"(c));
    return largest;
  }

  // Has the value computed by now.
  static LOCKSTEP_DEVICE void Pin(uint32_t value) { PrecomputePerLane(BitCast<int>(value)); }

  // A word whose halves will be read.
  static LOCKSTEP_DEVICE uint32_t ForHalves(uint32_t word) { return word; }

  // A factor that a packed FMA takes for both its halves.
  static LOCKSTEP_DEVICE float ForBroadcast(float value) { return value; }
};

}  // namespace lockstep::gfx942
