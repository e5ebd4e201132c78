// How gfx942 multiplies each input type. Its only narrow float is FNUZ e4m3, so OCP e4m3 is
// converted and the MX formats are widened to bf16, in registers.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/mma.h"
#include "gfx942/kernels/gemm_config.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

// Four OCP codes as the FNUZ codes of half their values. Only -0 and the NaNs change.
LOCKSTEP_DEVICE uint32_t FnuzFromOcp(uint32_t codes) {
  constexpr uint32_t kSigns = 0x80808080;
  const uint32_t magnitudes = codes & ~kSigns;
  const uint32_t signs_of_nonzero = (magnitudes + ~kSigns) & codes & kSigns;
  const uint32_t one_if_nan = (magnitudes + 0x01010101) >> 7 & 0x01010101;
  return (magnitudes + one_if_nan) | signs_of_nonzero;
}

struct OcpAsFnuz {
  static constexpr int kBytes = 8;
  static constexpr float kValueFactor = 2;
  static LOCKSTEP_DEVICE Words<8> Decode(Words<8> stored, uint32_t /*scale*/) {
    return {FnuzFromOcp(stored[0]), FnuzFromOcp(stored[1])};
  }
};

LOCKSTEP_DEVICE float FloatFromE8m0(uint32_t code) {
  // The top bit of the fraction makes 2^-127 of code 0, and NaN of code 255.
  return BitCast<float>(code << 23 | (((code + 1) & 0xFE) == 0 ? 0x400000 : 0));
}

// Two floats that bf16 holds exactly.
LOCKSTEP_DEVICE uint32_t UpperHalves(float low, float high) {
  return PickBytes(BitCast<uint32_t>(low), BitCast<uint32_t>(high), 0x07060302);
}

struct Mxfp8AsBf16 {
  static constexpr int kBytes = 16;
  static constexpr float kValueFactor = 2;
  static LOCKSTEP_DEVICE Words<32> Decode(Words<16> stored, uint32_t scale_code) {
    const float scale = FloatFromE8m0(scale_code);
    Words<32> pairs;
    Unroll<4>([&](int i) {
      const auto codes = static_cast<int>(FnuzFromOcp(stored[i]));
      const auto low = __builtin_amdgcn_cvt_pk_f32_fp8(codes, false);
      const auto high = __builtin_amdgcn_cvt_pk_f32_fp8(codes, true);
      pairs[2 * i] = UpperHalves(low[0] * scale, low[1] * scale);
      pairs[2 * i + 1] = UpperHalves(high[0] * scale, high[1] * scale);
    });
    return pairs;
  }
};

// A lane's chunk is one block. Its eight scaled magnitudes form a table that PickBytes() can index:
// their low bytes, then their high bytes. LDS holds that table for every scale.
class Mxfp4AsBf16 {
 public:
  static constexpr int kBytes = 16;
  static constexpr float kValueFactor = 1;

  // Call it for each code, and pass a barrier before Decode().
  static LOCKSTEP_DEVICE void WriteTable(uint32_t scale_code) {
    const float scale = FloatFromE8m0(scale_code);
    const uint32_t pairs[] = {UpperHalves(0 * scale, 0.5F * scale),
                              UpperHalves(scale, 1.5F * scale), UpperHalves(2 * scale, 3 * scale),
                              UpperHalves(4 * scale, 6 * scale)};
    Words<kChunkBytes> table;
    Unroll<4>([&](int i) {
      table[i] = PickBytes(pairs[i % 2 * 2], pairs[i % 2 * 2 + 1], i < 2 ? 0x06040200 : 0x07050301);
    });
    WriteLds(TableOf(scale_code), table);
  }

  static LOCKSTEP_DEVICE Words<64> Decode(Words<16> stored, uint32_t scale_code) {
    const Words<kChunkBytes> table = ReadLds<kChunkBytes>(TableOf(scale_code));
    // Even values come before odd ones. The order of k is free, since both operands have the same.
    // What needs no table goes first, and covers the read.
    uint32_t magnitudes[8];
    uint32_t signs[8];
    SchedBarrier();
    Unroll<8>([&](int i) {
      magnitudes[i] = stored[i / 2] >> (i % 2 * 4) & 0x07070707;
      signs[i] = stored[i / 2] << (4 - i % 2 * 4);
      PrecomputePerLane(magnitudes[i]);
      PrecomputePerLane(signs[i]);
    });
    SchedBarrier();
    Words<64> pairs;
    Unroll<8>([&](int i) {
      const uint32_t low = PickBytes(table[0], table[1], magnitudes[i]);
      const uint32_t high = PickBytes(table[2], table[3], magnitudes[i]) | (signs[i] & 0x80808080);
      pairs[2 * i] = PickBytes(low, high, 0x05010400);
      pairs[2 * i + 1] = PickBytes(low, high, 0x07030602);
    });
    return pairs;
  }

 private:
  // An allocation of its own, since no kernel's tiles are that small.
  static LOCKSTEP_DEVICE LdsAddress TableOf(uint32_t scale_code) {
    return AllocateLds<kMxfp4TableBytes>() + static_cast<int>(scale_code) * kChunkBytes;
  }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto MmaOf() {
  if constexpr (kConfig.input == DataType::kF4E2M1x2) {
    return DecodingMma<Mfma<DataType::kBf16>, Mxfp4AsBf16>();
  } else if constexpr (kConfig.scaling == StepScaling::kMx) {
    return DecodingMma<Mfma<DataType::kBf16>, Mxfp8AsBf16>();
  } else if constexpr (kConfig.input == DataType::kF8E4M3) {
    return DecodingMma<Mfma<DataType::kF8E4M3Fnuz>, OcpAsFnuz>();
  } else {
    return PlainMma<Mfma<kConfig.input>>();
  }
}

}  // namespace lockstep::gfx942
