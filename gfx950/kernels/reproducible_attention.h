// The instructions and the pace of reproducible attention on gfx950.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "gfx950/kernels/integer_mma.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

struct ReproducibleAttention {
  using Mma = IntegerMma;

  // Workgroups, for heads of up to 128 channels.
  static constexpr int kDecodesPerUnit = 2;
  // Products leave no room for another wave's softmax. So the two waves of a SIMD take it together,
  // and hide each other's stalls.
  static constexpr int kFirstLateWave = 0;
  static constexpr int kProductsPriority = 0;
  // How far reads of LDS run ahead of the products.
  static constexpr int kDigitsInFlight = 3;

  // The next stage goes straight to a second slot. Each SIMD's last wave asks for it, since that
  // has to wait for the matrix unit anyway.
  template <int kDigitBytes, int kTableBytes, int kWaves>
  class StageCopy {
    static constexpr int kSimds = 4;
    static constexpr int kWaveBytes = kWaveSize * kChunkBytes;
    static_assert(kTableBytes == kWaveBytes);

   public:
    static constexpr int kSlots = 2;
    static constexpr int kSteps = 0;

    LOCKSTEP_DEVICE explicit StageCopy(int wave) : first_((wave + kSimds - kWaves) * kWaveBytes) {}

    LOCKSTEP_DEVICE void Begin(const char* stage, bool is_wanted, LdsAddress slot) const {
      if (!is_wanted || first_ < 0) return;
      const auto load = [&](int offset) {
        LoadToLds<kChunkBytes>()(gfx9::RawBuffer(stage + offset, kWaveBytes),
                                 LaneId<kWaveSize>() * kChunkBytes, slot + offset);
      };
      const int first = Pinned(first_);
      Unroll<kDigitBytes / kSimds / kWaveBytes>(
          [&](int i) { load(first + i * kSimds * kWaveBytes); });
      if (first == 0) load(kDigitBytes);
    }
    static LOCKSTEP_DEVICE void Step(int /*step*/) {}
    static LOCKSTEP_DEVICE void Finish(LdsAddress /*slot*/) {
      WaitVmem<0>();
      LdsBarrier();
    }

   private:
    int first_;
  };

  template <int kDistance>
  static LOCKSTEP_DEVICE Vector<float, 2> BothLanes(float value) {
    return PairAcross<kDistance>(value);
  }

  static LOCKSTEP_DEVICE float Largest(float a, float b, float c) {
    return __builtin_elementwise_maximum(__builtin_elementwise_maximum(a, b), c);
  }
  static LOCKSTEP_DEVICE float LargestMagnitude(float a, float b, float c) {
    return Largest(__builtin_fabsf(a), __builtin_fabsf(b), __builtin_fabsf(c));
  }

  // Has the value computed by now.
  static LOCKSTEP_DEVICE void Pin(uint32_t value) { PrecomputePerLane(BitCast<int>(value)); }

  // A word whose halves will be read.
  static LOCKSTEP_DEVICE uint32_t ForHalves(uint32_t word) { return word; }

  // A factor that a packed FMA takes for both its halves. The chip now and then drops a product if
  // that is the high half of a pair of registers, so it is moved to a register of its own.
  static LOCKSTEP_DEVICE float ForBroadcast(float value) { return Opaque(value); }
};

}  // namespace lockstep::gfx950
