// GEMM on gfx1250. Four waves, one per SIMD, each multiply a quarter of the tile, and all help to
// fill rings of slots in LDS. One split barrier a step both frees what the step has read and
// publishes the next.
#pragma once

#include <type_traits>

#include "common/data_type.h"
#include "common/device/builtins.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/kernel/epilogue.h"
#include "common/ops/gemm/kernel/general.h"
#include "common/ops/gemm/kernel/scales.h"
#include "common/ops/gemm/kernel/tile.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/gemm_arguments.h"
#include "gfx1250/kernels/gemm_config.h"
#include "gfx1250/kernels/gemm_loaders.h"
#include "gfx1250/kernels/gemm_mma.h"
#include "gfx1250/kernels/isa.h"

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

// How far a place in a slot lies from its start, if the operand is stored in this order.
template <OperandPlan kPlan>
LOCKSTEP_DEVICE int OffsetInSlot(Coord at, StorageOrder order) {
  constexpr TileLayout kLayout = kPlan.Layout();
  const unsigned dense = order.Offset(at, kPlan.SlotRowBytes());
  return static_cast<int>(dense + dense / kLayout.row_bytes * kLayout.pad_bytes);
}

// Where a lane reads an operand that may be preshuffled: an address for each read of a fragment.
template <OperandPlan kPlan>
struct ShuffledAddresses {
  static constexpr int kCount = kGemmStepBytes / (kPlan.fragment.Groups() * kPlan.ReadBytes());

  LOCKSTEP_DEVICE ShuffledAddresses(int lane, int first, LdsAddress tile, StorageOrder source) {
    Unroll<kCount>([&](int i) {
      const int run = i * kPlan.fragment.Groups() + kPlan.fragment.Group(lane);
      const Coord at = {first + kPlan.fragment.Index(lane), run * kPlan.ReadBytes()};
      registers[i] = Opaque(tile + OffsetInSlot<kPlan>(at, source));
    });
  }

  LOCKSTEP_DEVICE LdsAddress Of(int index, int half, int read) const {
    return registers[half * kCount / 2 + read] + kPlan.BytesOf(index);
  }

  LdsAddress registers[kCount];
};

template <GemmConfig kConfig, OperandPlan kPlan>
using Fragments = OperandFragments<
    kConfig, decltype(MmaOf<kConfig>()), kPlan, ReadFragment<kPlan>,
    std::conditional_t<kPlan.takes_tiles, ShuffledAddresses<kPlan>, FragmentAddresses<kPlan>>>;

// The first cycles of a WMMA are closed to arithmetic, but packed f32 runs under the rest.
inline constexpr BlockScaling kBlockScaling = {.before_multiply = true, .floats_at_once = 2};

template <GemmConfig kConfig>
using TileOf = WaveTile<kConfig, kBlockScaling, decltype(MmaOf<kConfig>()),
                        Fragments<kConfig, PlanA(kConfig)>, Fragments<kConfig, PlanB(kConfig)>>;

// For the general kernels.
template <typename Tile>
struct SpacedTile : Tile {
  using Tile::Tile;

  LOCKSTEP_DEVICE void Multiply(int index) {
    Tile::Multiply(index);
    if (index == Tile::kMmas - 1) SpaceBranchesFromWmma();
  }
};

// Where a wave reads A. With two steps a slot, it moves by turns within the slot and on to the next
// that holds its half of the rows.
template <OperandPlan kPlan, int kSlots>
class ReadPosition {
  static constexpr int kSlotBytes = kPlan.SlotBytes();

 public:
  LOCKSTEP_DEVICE ReadPosition(const GemmWork& work, StorageOrder order) {
    if constexpr (kPlan.steps == 1) return;
    const bool is_first_half = work.in_tile.row == 0;
    in_slot_ = OffsetInSlot<kPlan>({0, kGemmStepBytes}, kPlan.takes_tiles ? order : StorageOrder());
    offset_ = is_first_half ? 0 : kSlotBytes;
    hop_ = is_first_half ? 2 * kSlotBytes : in_slot_;
  }

  // Moves to the next step, and returns how far that is.
  LOCKSTEP_DEVICE int Advance() {
    const int distance = hop_ - (offset_ + hop_ >= kSlots * kSlotBytes ? kSlots * kSlotBytes : 0);
    offset_ = Pinned(offset_ + distance);
    if (kPlan.steps == 2) hop_ = Pinned(hop_ == in_slot_ ? 2 * kSlotBytes - in_slot_ : in_slot_);
    return distance;
  }

 private:
  int offset_ = 0;
  int hop_ = kSlotBytes;
  int in_slot_ = 0;
};

// The value for the ring into which that address of a wave's tile points.
template <GemmConfig kConfig>
LOCKSTEP_DEVICE int OfRing(int address, int of_a, int of_b, int of_scales) {
  using B = Fragments<kConfig, PlanB(kConfig)>;
  const bool is_last = address == B::kAddresses - 1 || address == TileOf<kConfig>::kAddresses - 1;
  if (B::Scales::kAddresses > 0 && is_last) return of_scales;
  return address < B::kAddresses ? of_b : of_a;
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void PipelinedGemmWorkgroup(const GemmArguments& arguments, LdsAddress lds) {
  constexpr OperandPlan kA = PlanA(kConfig);
  constexpr OperandPlan kB = PlanB(kConfig);
  using Tile = TileOf<kConfig>;
  using Scales = ScaleCursor<kConfig, Threads(kConfig)>;
  constexpr int kSlots = kConfig.tile.slots;
  constexpr int kSlotsA = SlotsOfA(kConfig);
  constexpr int kScaleSlots = SlotsOfScales(kConfig);
  constexpr int kScaleBytes = kConfig.ScaleBytes(Threads(kConfig));
  constexpr int kHalfB = LaneLoader<kB>::kPieces / 2;
  // So many of a wave's lane copies follow those of a step by the barrier that publishes it.
  constexpr int kLaterCopies = (kSlots - 2) * 2 * kHalfB + (kScaleSlots - 2) * Scales::kPieces;
  static_assert(kConfig.tile.Waves() == 4 && kA.steps <= kConfig.tile.waves_m);
  const LdsAddress ring_b = lds + RingOfB(kConfig);
  const LdsAddress ring_scales = lds + RingOfScales(kConfig);

  const GemmParams preloaded = arguments.Preloaded();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize, kXcds>(preloaded);
  if (work.IsSpare()) return;
  TensorLoader<kA> a(CursorA<kConfig>(preloaded, work), work.wave, lds);
  const auto fill_a = [&](int slot) {
    if (slot > 0) a.Advance(/*is_first=*/slot == 1);
    a.Fill(slot, slot * kA.SlotBytes());
  };
  // The first step keeps memory busy until the other arguments arrive.
  Unroll<kA.steps>(fill_a);
  LaneLoader<kB> b(CursorB<kConfig>(preloaded, work), ring_b);
  Unroll<2 * kHalfB>([&](int i) { b.Fill(i); });
  const GemmParams params = arguments.LoadAll();

  // Large tiles with scales have no time for spacing, and errata_test finds that they need none.
  const auto space_copy = [] {
    if (kConfig.tile.m < 256 || Scales::kPieces == 0) SpaceCopyFromWmma();
  };
  Scales scales(params, work);
  const auto fill_scales = [&](int piece, int slot_offset) {
    space_copy();
    AsyncLoadToLds<4>(scales.Source(piece),
                      ring_scales + slot_offset + Scales::Destination(ThreadId(), piece));
  };
  // In the loop's order, on which its waits rely. The loop finishes the last slot of B, and moves
  // the scales on before it copies them.
  Unroll<kSlots>([&](int slot) {
    if (const int late = slot - (kSlots - kScaleSlots); late >= 0) {
      Unroll<Scales::kPieces>([&](int i) { fill_scales(i, late * kScaleBytes); });
      if (late < kScaleSlots - 1) Unroll<Scales::kPieces>([&](int i) { scales.Advance(i); });
    }
    if (slot == 0) return;
    b.Aim(slot, slot * kB.SlotBytes());
    Unroll<kHalfB>([&](int i) { b.Fill(i); });
    if (slot < kSlots - 1) Unroll<kHalfB>([&](int i) { b.Fill(kHalfB + i); });
    fill_a(slot + kA.steps - 1);
  });
  const Epilogue<kConfig, kWaveSize> epilogue(params, work);
  Tile tile(params, work, lds, ring_b, ring_scales);
  a.template Wait<kSlots - 1>();
  WaitAsync<kLaterCopies + kHalfB + Scales::kPieces>();

  ReadPosition<kA, kSlotsA> read_a(work, params.a.order);
  RingPosition<kSlotsA, kA.SlotBytes()> slot_a;
  RingPosition<kSlots, kB.SlotBytes()> slot_b;
  RingPosition<kScaleSlots, kScaleBytes> scale_slot;
  int to_next_a = 0;
  const auto move_address = [&](int i) {
    tile.MoveAddress(i, OfRing<kConfig>(i, to_next_a, slot_b.to_next, scale_slot.to_next));
  };
  const auto next_slots = [&] {
    slot_a.Advance();
    slot_b.Advance();
    if (Scales::kPieces > 0) scale_slot.Advance();
  };
  const auto fill_b = [&](int pair) {
    Unroll<2>([&](int i) {
      space_copy();
      b.Fill(2 * pair + i);
    });
  };

  // One pass takes the steps in which B and the scales are whole, and each other step one more.
  const int before_tail = work.steps - Scales::TailSteps(preloaded, work);
  const int whole_steps = Min(b.WholeSteps(), before_tail);
  int step = 0;
#pragma nounroll
  do {
    if (step >= b.WholeSteps()) b.Refill(step, work.wave, ring_b + slot_b.offset);
    if (Scales::kPieces > 0 && step == before_tail) [[unlikely]] {
      WaitAsync<0>();
      LdsBarrier();
      Scales::TailInLds(work, ring_scales + scale_slot.offset);
      WaitLds();
    }
    Barrier();
    tile.ReadFirstStep();
    // On entry to a step its early reads are done, and the later slots are landing.
    //   sixteenth  0                    6        7        8        9   10      14        16
    //   LDS        | late reads         | next addresses  | next early reads   |
    //   barrier                                  ^ signal ^ wait
    //   copies     | second half of B   |                 | scales | A | first half of B |
#pragma nounroll
    do {
      Interleave<Tile::kMmas>(
          [&](int i) { tile.Multiply(i); },
          Spread<0, 6, Tile::kLateReads>([&](int i) { tile.ReadLate(i); }),
          Spread<0, 6, kHalfB / 2>([&](int i) { fill_b(kHalfB / 2 + i); }),
          Spread<0, 6, Scales::kPieces>([&](int i) { scales.Advance(i); }),
          At<1>([&] { a.Advance(); }),  // Scalar work has gaps of its own.
          At<3>([&] { to_next_a = read_a.Advance(); }), At<4>([&] { slot_b.LookAhead(); }),
          Spread<5, 6, (Scales::kPieces > 0)>([&](int) { scale_slot.LookAhead(); }),
          Spread<6, 7, Tile::kAddresses>(move_address),
          At<7>([&] {  // This wave has read this step, and its share of the next has landed.
            WaitLds();
            a.template Wait<kSlots - 2>();
            WaitAsync<kLaterCopies>();
            SignalBarrier();
          }),
          At<7>([&] { b.Aim(step + kSlots, slot_b.offset); }),
          At<8>([] { WaitBarrier(); }),  // Both now hold for every wave.
          Spread<8, 14, Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); }),
          Spread<8, 9, Scales::kPieces>([&](int i) { fill_scales(i, scale_slot.offset); }),
          At<9>([&] { a.Fill(step + kSlotsA, slot_a.offset); }),
          Spread<10, 16, kHalfB / 2>([&](int i) { fill_b(i); }),
          At<14>([&] { slot_a.LookAhead(); }), At<15>(next_slots));
    } while (++step < whole_steps);
    SpaceBranchesFromWmma();
  } while (step < work.steps);

  // The look-ahead must drain before the epilogue reuses LDS.
  TensorCopy::Wait<0>();
  WaitAsync<0>();
  epilogue.Store(tile, lds, [] { LdsBarrier(); });
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmArguments& arguments) {
  static_assert(LdsBytes(kConfig) <= kLdsBytes);
  const LdsAddress lds = AllocateLds<LdsBytes(kConfig)>();
  if constexpr (kConfig.tile.loader == GemmLoader::kGeneral) {
    GeneralGemmWorkgroup<kConfig, kXcds, SpacedTile<TileOf<kConfig>>, PlanA(kConfig).Layout()>(
        arguments.LoadAll(), lds, [] { LdsBarrier(); });
  } else {
    PipelinedGemmWorkgroup<kConfig>(arguments, lds);
  }
}

}  // namespace lockstep::gfx1250

// This chip takes its arguments as GemmArguments does. Compile it with PRELOAD_TWO_ARGUMENTS.
#undef LOCKSTEP_DEFINE_GEMM_KERNEL
#define LOCKSTEP_DEFINE_GEMM_KERNEL(name, ...)                            \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__}))                       \
  name(Words<64> first, Words<32> second, GemmArguments::Rest /*rest*/) { \
    GemmWorkgroup<GemmConfig{__VA_ARGS__}>(GemmArguments(first, second)); \
  }
