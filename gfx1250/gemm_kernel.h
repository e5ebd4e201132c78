// GEMM on gfx1250. The tensor DMA unit fills a ring of LDS slots. Four waves, one per SIMD, each
// multiply a quarter of the tile and post one descriptor a step: the first two for half of A each,
// the others for half of B. One split barrier a step both frees a slot and publishes the next.
#pragma once

#include "common/gemm_config.h"
#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_epilogue.h"
#include "common/kernel/gemm_tile.h"
#include "common/kernel/interleave.h"
#include "common/layout.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/chip.h"
#include "gfx1250/gemm_config.h"
#include "gfx1250/isa.h"

namespace lockstep::gfx1250 {

template <OperandPlan kPlan>
struct ReadFragment {
  LOCKSTEP_DEVICE auto operator()(LdsAddress address) const {
    if constexpr (kPlan.operand.k_is_row) {
      return ReadLdsTransposed<kPlan.operand.element_bytes>(address);
    } else {
      CompilerFence();  // Merged reads have short offset fields, and so need more addresses.
      return ReadLds<kPlan.ReadBytes()>(address);
    }
  }
};

// Feeds one wave's rows of successive steps to LDS. Steps past the end of k are zeros.
struct Stream {
  TensorCopy copy;
  GlobalView view;
  Coord step;
  int in_slot;

  template <OperandPlan kPlan>
  static LOCKSTEP_DEVICE Stream OfHalf(int half, const GlobalView& operand, int operand_in_slot) {
    constexpr TileLayout kWhole = kPlan.Layout();
    constexpr TileLayout kHalf = {kWhole.rows / 2, kWhole.row_bytes, kWhole.pad_bytes};
    return {TensorCopy::Of<kHalf>(), operand.From({half * kHalf.rows, 0}), kPlan.operand.Step(),
            operand_in_slot + half * kHalf.Bytes()};
  }

  LOCKSTEP_DEVICE void Fill(LdsAddress slot) const { copy.Issue(view, slot + in_slot); }
  LOCKSTEP_DEVICE void Advance() {
    view = view.From(step);
    view.origin = Pinned(view.origin);
    Precompute(Max(view.rows, 0));
    Precompute(Max(view.row_bytes, 0));
  }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmParams& params) {
  constexpr OperandPlan kA = PlanA(kConfig);
  constexpr OperandPlan kB = PlanB(kConfig);
  using Tile = WaveTile<Wmma<kConfig.input>, OperandFragments<kA, ReadFragment<kA>>,
                        OperandFragments<kB, ReadFragment<kB>>>;
  constexpr int kSlots = kConfig.tile.slots;
  constexpr int kSlotBytes = SlotBytes(kConfig);
  constexpr int kOffsetB = kA.Layout().Bytes();
  static_assert(kConfig.tile.Waves() == 4 && kSlots >= 2 && LdsBytes(kConfig) <= kLdsBytes);
  static_assert(BytesInFlight(kConfig) <= kMaxTensorBytesInFlight);
  IssueDuringWmma();

  const LdsAddress ring = AllocateLds<LdsBytes(kConfig)>();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize>(params);
  Stream stream = work.wave < 2 ? Stream::OfHalf<kA>(work.wave % 2, work.a, 0)
                                : Stream::OfHalf<kB>(work.wave % 2, work.b, kOffsetB);
  Tile tile(work, ring, ring + kOffsetB);

  Unroll<kSlots>([&](int slot) {
    if (slot > 0) stream.Advance();
    if (slot == kSlots - 1) TensorCopy::Wait<kSlots - 2>();  // Never more in flight than the loop.
    stream.Fill(ring + slot * kSlotBytes);
  });
  Barrier();
  Unroll<Tile::kFragments>([&](int i) { tile.Read(0, i); });

  // On entry to a step its first half is in registers, and the later slots are landing.
  RingPosition<kSlots, kSlotBytes> position;
  int steps = work.steps;
#pragma nounroll
  do {
    Interleave<Tile::kMultiplies>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 6, Tile::kFragments>([&](int i) { tile.Read(1, i); }),
        At<2>([&] { stream.Advance(); }), At<4>([&] { position.LookAhead(); }), At<6>([&] {
          Unroll<Tile::kAddresses>([&](int i) { tile.MoveAddress(i, position.to_next); });
        }),
        At<7>([] {  // This wave has read this slot, and its share of the next has landed.
          WaitLds();
          TensorCopy::Wait<kSlots - 2>();
          SignalBarrier();
        }),
        At<8>([] { WaitBarrier(); }),  // Both now hold for every wave.
        Spread<8, 14, Tile::kFragments>([&](int i) { tile.Read(0, i); }),
        At<9>([&] { stream.Fill(ring + position.offset); }), At<14>([&] { position.Advance(); }));
  } while (--steps > 0);

  TensorCopy::Wait<0>();  // The look-ahead must drain before the epilogue reuses LDS.
  WaitLds();
  Barrier();
  StoreSums<kConfig, LdsBytes(kConfig)>(tile, work, params, ring);
}

}  // namespace lockstep::gfx1250
