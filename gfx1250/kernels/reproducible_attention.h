// The instructions and the pace of reproducible attention on gfx1250.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "gfx1250/kernels/integer_mma.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

struct ReproducibleAttention {
  using Mma = IntegerMma;

  // Workgroups, for heads of up to 128 channels.
  static constexpr int kDecodesPerUnit = 2;
  // The two waves of a SIMD take their softmax on either side of a barrier, each under the other's
  // products.
  static constexpr int kFirstLateWave = 4;
  static constexpr int kProductsPriority = 1;
  // How far reads of LDS run ahead of the products.
  static constexpr int kDigitsInFlight = 3;

  // The next stage goes straight to a second slot. The path to it is wide enough to take all at
  // once.
  template <int kDigitBytes, int kTableBytes, int kWaves>
  class StageCopy {
    static constexpr int kWaveBytes = kWaveSize * kChunkBytes;

   public:
    static constexpr int kSlots = 2;
    static constexpr int kSteps = 0;

    LOCKSTEP_DEVICE explicit StageCopy(int wave) : first_(wave * kWaveBytes) {}

    LOCKSTEP_DEVICE void Begin(const char* stage, bool is_wanted, LdsAddress slot) const {
      if (!is_wanted) return;
      const unsigned own = PinnedPerLane(first_ + LaneId<kWaveSize>() * kChunkBytes);
      const auto load = [&](int offset) {
        AsyncLoadToLds<kChunkBytes>(stage + offset + own, slot + offset + own);
      };
      SpaceCopyFromWmma();
      Unroll<kDigitBytes / kWaves / kWaveBytes>([&](int i) { load(i * kWaves * kWaveBytes); });
      if (first_ < kTableBytes) load(kDigitBytes);
    }
    static LOCKSTEP_DEVICE void Step(int /*step*/) {}
    static LOCKSTEP_DEVICE void Finish(LdsAddress /*slot*/) {
      WaitAsync<0>();
      LdsBarrier();
    }

   private:
    int first_;
  };

  template <int kDistance>
  static LOCKSTEP_DEVICE Vector<float, 2> BothLanes(float value) {
    static_assert(kDistance == 16);
    return PairAcrossHalves(value);
  }

  static LOCKSTEP_DEVICE float Largest(float a, float b, float c) {
    return __builtin_elementwise_maximum(__builtin_elementwise_maximum(a, b), c);
  }
  static LOCKSTEP_DEVICE float LargestMagnitude(float a, float b, float c) {
    return Largest(__builtin_fabsf(a), __builtin_fabsf(b), __builtin_fabsf(c));
  }

  // Assembly reaches only the first 256 registers, and pinned values would crowd those.
  static LOCKSTEP_DEVICE void Pin(uint32_t /*value*/) {}

  // A word whose halves will be read. That too needs one of the first registers, so it is copied.
  static LOCKSTEP_DEVICE uint32_t ForHalves(uint32_t word) {
    return __builtin_amdgcn_perm(0, word, 0x03020100);
  }

  // A factor that a packed FMA takes for both its halves.
  static LOCKSTEP_DEVICE float ForBroadcast(float value) { return value; }
};

}  // namespace lockstep::gfx1250
