// gfx942's matrix instructions, as common/ops/gdn/kernel/operands.h wants them described.
#pragma once

#include <cstdint>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/kernel/mfma.h"
#include "common/ops/gdn/kernel/operands.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

struct GdnMma : gfx9::GdnFloatMath {
  using Instruction = Mfma<DataType::kBf16>;
  using Accumulator = Instruction::Accumulator;
  using Operand = Words<16>;
  static constexpr FragmentLayout kLayout = Instruction::kLayout;
  static constexpr int kParts = 2;

  // In the scan, a dword of k has two channels, one for each of the state's tiles.
  static constexpr gdn::KeyOrder KeyOrderOf(int /*channels*/) {
    return {.per_fragment = 32, .per_group = 8, .per_run = 4, .tiles_alternate = true};
  }

  template <DataType kType>
  static LOCKSTEP_DEVICE Accumulator MultiplyPart(int part, Operand a, Operand b, Accumulator c) {
    return Mfma<kType>::Multiply(Part<8>(a, part), Part<8>(b, part), c);
  }

  static LOCKSTEP_DEVICE uint32_t Narrow(float low, float high) {
    return NarrowToBf16Unchecked(low, high);
  }
  // A tie goes away from zero, which takes three instructions instead of five.
  static LOCKSTEP_DEVICE uint32_t NarrowOperand(float low, float high) {
    return PickBytes(BitCast<uint32_t>(low) + 0x8000, BitCast<uint32_t>(high) + 0x8000,
                     kHighHalves);
  }

  static constexpr uint32_t kLowHalves = 0x05040100;
  static constexpr uint32_t kHighHalves = 0x07060302;
};

}  // namespace lockstep::gfx942
