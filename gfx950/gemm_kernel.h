// GEMM on gfx950. Steps of A and B stream straight into a ring of LDS slots. Four waves, one per
// SIMD, each copy a quarter of every slot and multiply a quarter of the tile.
#pragma once

#include <type_traits>

#include "common/gemm_config.h"
#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_epilogue.h"
#include "common/kernel/gemm_tile.h"
#include "common/kernel/interleave.h"
#include "common/layout.h"
#include "gfx950/async_copy.h"
#include "gfx950/chip.h"
#include "gfx950/gemm_config.h"
#include "gfx950/isa.h"

namespace lockstep::gfx950 {

template <GemmOperand kOperand>
struct ReadFragment {
  LOCKSTEP_DEVICE auto operator()(LdsAddress address) const {
    if constexpr (kOperand.k_is_row) {
      return ReadLdsTransposed<kOperand.element_bytes>(address);
    } else {
      return ReadLds<kChunkBytes>(address);
    }
  }
};

// Feeds successive steps of one operand to LDS. Steps past the end of k are zeros.
template <CopyPlan kPlan, Coord kStep>
class DirectStream {
 public:
  static constexpr int kPieces = kPlan.Pieces();
  static_assert(kPieces == kPlan.FullPieces(), "The waits count on every wave issuing each piece.");
  // The lanes' offsets change only where k runs along the rows.
  static constexpr int kAdvances =
      1 + DirectCopy<kPlan>::kDescriptorParts + (kStep.byte != 0 ? kPieces : 0);

  LOCKSTEP_DEVICE explicit DirectStream(const GlobalView& view) : view_(view) {}
  LOCKSTEP_DEVICE void Issue(int piece, LdsAddress tile) { copy_.Issue(piece, view_, tile); }
  // One part of the move to the next step.
  LOCKSTEP_DEVICE void Advance(int part) {
    part == 0 ? StepView<kStep>(view_) : DirectCopy<kPlan>::Prepare(part - 1, view_);
  }

 private:
  GlobalView view_;
  DirectCopy<kPlan> copy_;
};

// The same for any alignment. It runs one step further ahead, in registers.
template <CopyPlan kPlan, Coord kStep>
class UnalignedStream {
 public:
  static constexpr int kPieces = 1;
  static constexpr int kAdvances = 0;

  LOCKSTEP_DEVICE explicit UnalignedStream(const GlobalView& view) : view_(view) {
    copy_.Fetch(view_);
  }
  LOCKSTEP_DEVICE void Issue(int /*piece*/, LdsAddress tile) {
    copy_.Commit(tile);
    view_ = view_.From(kStep);
    copy_.Fetch(view_);
  }
  static LOCKSTEP_DEVICE void Advance(int /*part*/) {}

 private:
  GlobalView view_;
  UnalignedCopy<kPlan> copy_;
};

template <GemmConfig kConfig, OperandPlan kPlan,
          CopyPlan kCopy = CopyPlan{kPlan.Layout(), Threads(kConfig)}>
using Stream =
    std::conditional_t<kConfig.tile.needs_alignment, DirectStream<kCopy, kPlan.operand.Step()>,
                       UnalignedStream<kCopy, kPlan.operand.Step()>>;

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmParams& params) {
  using Tile = WaveTile<Mfma<kConfig.input, kConfig.instruction.m>,
                        OperandFragments<PlanA(kConfig), ReadFragment<kConfig.A()>>,
                        OperandFragments<PlanB(kConfig), ReadFragment<kConfig.B()>>>;
  using StreamA = Stream<kConfig, PlanA(kConfig)>;
  using StreamB = Stream<kConfig, PlanB(kConfig)>;
  constexpr int kSlots = kConfig.tile.slots;
  constexpr int kSlotBytes = SlotBytes(kConfig);
  constexpr int kOffsetB = PlanA(kConfig).Layout().Bytes();
  constexpr int kPieces = StreamA::kPieces + StreamB::kPieces;
  constexpr int kEarlyPieces = CeilDiv(2 * kPieces, 3);
  constexpr bool kDirect = kConfig.tile.needs_alignment;
  static_assert(kSlots >= 2 && LdsBytes(kConfig) <= kLdsBytes);

  if constexpr (Tile::kSumRegisters == 256) ReserveAllAgprs();
  const LdsAddress ring = AllocateLds<LdsBytes(kConfig)>();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize>(params);
  StreamA a(work.a);
  StreamB b(work.b);
  Tile tile(work, ring, ring + kOffsetB);
  const auto fill = [&](int piece, LdsAddress slot) {
    piece < StreamA::kPieces ? a.Issue(piece, slot)
                             : b.Issue(piece - StreamA::kPieces, slot + kOffsetB);
  };

  Unroll<kSlots>([&](int slot) {
    if (slot > 0) a.Advance(0), b.Advance(0);
    Unroll<kPieces>([&](int piece) { fill(piece, ring + slot * kSlotBytes); });
  });
  kDirect ? WaitVmem<(kSlots - 1) * kPieces>() : WaitLds();
  Barrier();
  Unroll<Tile::kFragments>([&](int i) { tile.Read(0, i); });

  // On entry to a step its first half is in registers, and the later slots are landing.
  RingPosition<kSlots, kSlotBytes> position;
  int steps = work.steps;
#pragma nounroll
  do {
    const LdsAddress slot = ring + position.offset;
    Interleave<Tile::kMultiplies>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 3, Tile::kFragments>([&](int i) { tile.Read(1, i); }),
        Spread<2, 4, StreamA::kAdvances>([&](int i) { a.Advance(i); }),
        At<4>([] {  // Every wave has read this slot, so it may be refilled.
          WaitLds();
          Barrier();
        }),
        Spread<4, 8, StreamB::kAdvances>([&](int i) { b.Advance(i); }),
        Spread<4, 12, kEarlyPieces>([&](int i) { fill(i, slot); }),
        At<7>([&] { position.LookAhead(); }),
        Spread<8, 12, Tile::kAddresses>([&](int i) { tile.MoveAddress(i, position.to_next); }),
        At<11>([&] { position.Advance(); }),
        At<12>([] {  // The next slot has landed. Unaligned streams wrote it a step ago.
          if (kDirect) WaitVmem<(kSlots - 2) * kPieces + kEarlyPieces>();
          Barrier();
        }),
        Spread<12, 15, Tile::kFragments>([&](int i) { tile.Read(0, i); }),
        Spread<12, 16, kPieces - kEarlyPieces>([&](int i) { fill(kEarlyPieces + i, slot); }));
  } while (--steps > 0);

  WaitVmem<0>();  // The look-ahead must drain before the epilogue reuses LDS.
  WaitLds();
  Barrier();
  StoreSums<kConfig, LdsBytes(kConfig)>(tile, work, params, ring);
}

}  // namespace lockstep::gfx950
