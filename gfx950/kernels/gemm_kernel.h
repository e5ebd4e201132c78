// GEMM on gfx950. Steps of A and B stream straight into a ring of LDS slots. Each wave copies its
// share of every slot and multiplies its share of the tile.
#pragma once

#include <type_traits>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/epilogue.h"
#include "common/ops/gemm/kernel/general.h"
#include "common/ops/gemm/kernel/scales.h"
#include "common/ops/gemm/kernel/tile.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"
#include "gfx950/async_copy.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/gemm_config.h"
#include "gfx950/kernels/gemm_mma.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <OperandPlan kPlan>
struct ReadFragment {
  LOCKSTEP_DEVICE auto operator()(LdsAddress address) const {
    if constexpr (kPlan.operand.k_is_row) {
      return ReadLdsTransposed<kPlan.operand.element_bytes>(address);
    } else {
      return ReadLds<kPlan.ReadBytes()>(address);
    }
  }
};

template <GemmConfig kConfig, OperandPlan kPlan>
using Fragments = OperandFragments<kConfig, decltype(MmaOf<kConfig>()), kPlan, ReadFragment<kPlan>>;

// Packed f32 cannot run under an MFMA.
inline constexpr BlockScaling kBlockScaling = {.before_multiply = false, .floats_at_once = 1};

template <GemmConfig kConfig>
using TileOf = WaveTile<kConfig, kBlockScaling, decltype(MmaOf<kConfig>()),
                        Fragments<kConfig, PlanA(kConfig)>, Fragments<kConfig, PlanB(kConfig)>>;

// Feeds successive steps of one operand to LDS. Steps past the end of k are zeros.
template <CopyPlan kPlan, GemmOperand kOperand>
class DirectLoader {
  using Source = gfx9::BufferSource<kPlan>;

 public:
  static constexpr int kPieces = kPlan.Pieces();
  static_assert(kPieces == kPlan.FullPieces(), "The waits count on every wave issuing each piece.");
  // The lanes' offsets change only where k runs along the rows.
  static constexpr int kAdvances = 1 + Source::kDescriptorOps + (kOperand.k_is_row ? 0 : kPieces);

  LOCKSTEP_DEVICE explicit DirectLoader(const OperandCursor<kOperand>& cursor)
      : cursor_(cursor), offsets_(cursor), descriptor_(Source::Descriptor(cursor.view)) {
    Unroll<kPieces>([&](int piece) { offsets_.CutOff(piece, cursor_.view); });
  }
  LOCKSTEP_DEVICE void Issue(int piece, LdsAddress tile, int wave) {
    LoadToLds<kChunkBytes>()(descriptor_, offsets_.Of(piece),
                             tile + kPlan.Destination(wave * kWaveSize, piece));
  }
  // One op of the move to the next step.
  LOCKSTEP_DEVICE void Advance(int op) {
    if (op == 0) return cursor_.Step();
    const int piece = op - 1 - Source::kDescriptorOps;
    if (piece >= 0) {
      offsets_.CutOff(piece, cursor_.view);
      PrecomputePerLane(offsets_.Of(piece));
      return;
    }
    Source::Prepare(op - 1, cursor_.view);
    descriptor_ = Source::Descriptor(cursor_.view);
  }

 private:
  OperandCursor<kOperand> cursor_;
  PieceOffsets<kPlan, kOperand> offsets_;
  __amdgpu_buffer_rsrc_t descriptor_;
};

// The same for any alignment. It runs one step further ahead, in registers.
template <CopyPlan kPlan, GemmOperand kOperand>
class UnalignedLoader {
 public:
  static constexpr int kPieces = 1;
  static constexpr int kAdvances = 0;

  LOCKSTEP_DEVICE explicit UnalignedLoader(const OperandCursor<kOperand>& cursor)
      : view_(cursor.view) {
    copy_.Fetch(view_);
  }
  LOCKSTEP_DEVICE void Issue(int /*piece*/, LdsAddress tile, int /*wave*/) {
    copy_.Commit(tile);
    view_ = view_.From(kOperand.Step());
    copy_.Fetch(view_);
  }
  static LOCKSTEP_DEVICE void Advance(int /*op*/) {}

 private:
  GlobalView view_;
  UnalignedCopy<kPlan> copy_;
};

template <GemmConfig kConfig, OperandPlan kPlan,
          CopyPlan kCopy = CopyPlan{kPlan.Layout(), Threads(kConfig)}>
using LoaderOf =
    std::conditional_t<kConfig.tile.loader == GemmLoader::kAligned,
                       DirectLoader<kCopy, kPlan.operand>, UnalignedLoader<kCopy, kPlan.operand>>;

// Only so many bytes can be in flight. So a large slot's pieces are spread from the first barrier
// of one step into the next step, which issues the last two and the scales.
struct PieceSpread {
  int early;  // Before the second barrier.
  int last;   // In the next step.
};
constexpr PieceSpread SpreadPieces(int of_operands, int of_scales) {
  if (of_operands <= 10) return {CeilDiv(2 * of_operands, 3), 0};
  return {2 * (of_operands - 2) / 3, 2 + of_scales};
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void PipelinedGemmWorkgroup(const GemmParams& params, LdsAddress ring) {
  using Tile = TileOf<kConfig>;
  using LoaderA = LoaderOf<kConfig, PlanA(kConfig)>;
  using LoaderB = LoaderOf<kConfig, PlanB(kConfig)>;
  using Scales = ScaleCursor<kConfig, Threads(kConfig)>;
  constexpr int kSlots = kConfig.tile.slots;
  constexpr int kSlotBytes = SlotBytes(kConfig);
  constexpr int kOffsetB = PlanA(kConfig).Layout().Bytes();
  constexpr int kOffsetScales = kOffsetB + PlanB(kConfig).Layout().Bytes();
  constexpr int kOperandPieces = LoaderA::kPieces + LoaderB::kPieces;
  constexpr int kPieces = kOperandPieces + Scales::kPieces;
  constexpr bool kDirect = kConfig.tile.loader == GemmLoader::kAligned;
  constexpr int kEarlyPieces = SpreadPieces(kOperandPieces, Scales::kPieces).early;
  constexpr int kLastPieces = SpreadPieces(kOperandPieces, Scales::kPieces).last;
  constexpr int kLastRead = kConfig.ScaleWords() > 1 ? 16 : 15;  // e2m1's scales need LDS time too.
  // B moves on at that barrier, and is ready about when the pieces of A have been issued.
  constexpr int kAdvancedB = Min(8, 5 + 8 * LoaderA::kPieces / kEarlyPieces);
  static_assert(kSlots >= 2);

  if constexpr (Tile::kAccumulatorRegisters == 256) ReserveAllAgprs();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize, kXcds>(params);
  if (work.IsSpare()) return;
  LoaderA a(CursorA<kConfig>(params, work));
  LoaderB b(CursorB<kConfig>(params, work));
  Scales scales(params, work);
  const auto fill = [&](int piece, LdsAddress slot) __attribute__((always_inline, flatten)) {
    if (piece < LoaderA::kPieces) return a.Issue(piece, slot, work.wave);
    if (piece < kOperandPieces)
      return b.Issue(piece - LoaderA::kPieces, slot + kOffsetB, work.wave);
    const int i = piece - kOperandPieces;
    LoadGlobalDwordToLds(scales.Source(i),
                         slot + kOffsetScales + Scales::Destination(work.wave * kWaveSize, i));
    scales.Advance(i);
  };

  Tile tile(params, work, ring, ring + kOffsetB, ring + kOffsetScales);
  Unroll<kSlots>([&](int slot) {
    if (slot > 0) {
      Unroll<LoaderA::kAdvances>([&](int i) { a.Advance(i); });
      Unroll<LoaderB::kAdvances>([&](int i) { b.Advance(i); });
    }
    Unroll<kPieces>([&](int piece) {
      if (slot < kSlots - 1 || piece < kPieces - kLastPieces) fill(piece, ring + slot * kSlotBytes);
      if (slot == 0 && piece == Min(8, kPieces) - 1) tile.ClearAccumulatorsHere();
    });
  });
  // Its loads are younger than these, so they only make the first waits stricter.
  const Epilogue<kConfig, kWaveSize> epilogue(params, work);
  if (kDirect) WaitVmem<(kSlots - 1) * kPieces - kLastPieces>();
  LdsBarrier();  // A scalar load still pending would make each step wait for all its early reads.

  RingPosition<kSlots, kSlotBytes> position;
  LdsAddress slot = ring + (kSlots - 1) * kSlotBytes;
  // A last step whose scales have a tail takes a pass of its own.
  int tail_steps = Scales::TailSteps(params, work);
  int steps = work.steps - tail_steps;
#pragma nounroll
  do {
    if (Scales::kPieces > 0 && steps == 0) [[unlikely]] {
      WaitVmem<0>();
      LdsBarrier();
      Scales::TailInLds(work, ring + position.offset + kOffsetScales);
      LdsBarrier();
      steps = 1;
      tail_steps = 0;
    }
    tile.ReadFirstStep();
    // On entry to a step its early reads are done, and the later slots are landing.
    //   sixteenth  0            4                              12                 16
    //   LDS        | late reads |                              | next early reads |
    //   barrier                 ^ frees this slot              ^ publishes the next
    //   copies     | deferred   | refill this slot                                |
#pragma nounroll
    do {
      const LdsAddress previous = slot;
      slot = ring + position.offset;
      Interleave<Tile::kMmas>(
          [&](int i) { tile.Multiply(i); },
          Spread<0, 3, Tile::kLateReads>([&](int i) { tile.ReadLate(i); }),
          Spread<0, 2, kLastPieces>([&](int i) { fill(kPieces - kLastPieces + i, previous); }),
          Spread<2, 4, LoaderA::kAdvances>([&](int i) { a.Advance(i); }),
          At<4>([] { LdsBarrier(); }),  // Every wave has read this slot, so it may be refilled.
          Spread<4, kAdvancedB, LoaderB::kAdvances>([&](int i) { b.Advance(i); }),
          Spread<4, 12, kEarlyPieces>([&](int i) { fill(i, slot); }),
          At<7>([&] { position.LookAhead(); }),
          Spread<8, 12, Tile::kAddresses>([&](int i) { tile.MoveAddress(i, position.to_next); }),
          At<11>([&] { position.Advance(); }),
          At<12>([] {  // The next slot has landed. Unaligned loaders wrote it a step ago.
            if (kDirect) WaitVmem<(kSlots - 2) * kPieces + kEarlyPieces>();
            Barrier();
          }),
          Spread<12, kLastRead, Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); }),
          Spread<12, 16, kPieces - kEarlyPieces - kLastPieces>(
              [&](int i) { fill(kEarlyPieces + i, slot); }));
    } while (--steps > 0);
  } while (tail_steps > 0);

  WaitVmem<0>();  // The look-ahead must drain before the epilogue reuses LDS.
  epilogue.Store(tile, ring, [] { LdsBarrier(); });
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmParams& params) {
  static_assert(LdsBytes(kConfig) <= kLdsBytes);
  const LdsAddress lds = AllocateLds<LdsBytes(kConfig)>();
  if constexpr (kConfig.tile.loader == GemmLoader::kGeneral) {
    GeneralGemmWorkgroup<kConfig, kXcds, TileOf<kConfig>, PlanA(kConfig).Layout()>(
        params, lds, [] { LdsBarrier(); });
  } else {
    PipelinedGemmWorkgroup<kConfig>(params, lds);
  }
}

}  // namespace lockstep::gfx950
