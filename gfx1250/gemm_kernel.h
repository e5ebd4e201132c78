// GEMM on gfx1250. The tensor DMA unit fills a ring of LDS slots. Four waves, one per SIMD, each
// multiply a quarter of the tile; two post the descriptors for A, and two those for B. One split
// barrier a step both frees a slot and publishes the next.
#pragma once

#include <type_traits>

#include "common/data_type.h"
#include "common/gemm_config.h"
#include "common/gemm_params.h"
#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_epilogue.h"
#include "common/kernel/gemm_general.h"
#include "common/kernel/gemm_product.h"
#include "common/kernel/gemm_scales.h"
#include "common/kernel/gemm_tile.h"
#include "common/kernel/gemm_work.h"
#include "common/kernel/interleave.h"
#include "common/layout.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/chip.h"
#include "gfx1250/gemm_arguments.h"
#include "gfx1250/gemm_config.h"
#include "gfx1250/isa.h"

namespace lockstep::gfx1250 {

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto ProductOf() {
  if constexpr (kConfig.scaling == StepScaling::kMx) {
    return MxProduct<DeepWmma<kConfig.input>>();
  } else if constexpr (kConfig.input == DataType::kF8E4M3Fnuz) {
    return DecodingProduct<Wmma<DataType::kF16>, FnuzAsF16<2 * kChunkBytes>>();
  } else if constexpr (kConfig.scaling == StepScaling::kBlock) {
    return PlainProduct<DeepWmma<kConfig.input>>();
  } else {
    return PlainProduct<Wmma<kConfig.input>>();
  }
}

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

// A preshuffled operand keeps its order in LDS, so that tensor DMA moves long rows: a step of 16
// rows is one run. Padding adds an eighth, as it does to plain rows, after this many bytes.
LOCKSTEP_DEVICE int PadIntervalBits(StorageOrder order) { return order.byte_bits == 4 ? 10 : 7; }

// Where a lane reads an operand that may be preshuffled: an address for each read of a fragment.
template <OperandPlan kPlan>
struct ShuffledAddresses {
  static constexpr int kCount = kGemmStepBytes / (kPlan.fragment.Groups() * kPlan.ReadBytes());

  LOCKSTEP_DEVICE ShuffledAddresses(int lane, int first, LdsAddress tile, StorageOrder source) {
    const int interval = PadIntervalBits(source);
    Unroll<kCount>([&](int i) {
      const Coord at = kPlan.LaneOrigin(lane, 0) + kPlan.ReadOrigin(0, 0, i);
      const int dense = source.Offset(at, kGemmStepBytes);
      registers[i] = Opaque(tile + first * kPlan.Layout().Pitch() + dense +
                            (dense >> interval << (interval - 3)));
    });
  }

  LOCKSTEP_DEVICE LdsAddress Of(int index, int half, int read) const {
    return registers[half * kCount / 2 + read] + index * kPlan.Layout().Pitch();
  }

  LdsAddress registers[kCount];
};

template <GemmConfig kConfig>
inline constexpr bool kTakesTiles =
    kConfig.tile.loader == GemmLoader::kTensor && !kConfig.trans_a && kConfig.trans_b;

template <GemmConfig kConfig, OperandPlan kPlan>
using Fragments = OperandFragments<
    kConfig, decltype(ProductOf<kConfig>()), kPlan, ReadFragment<kPlan>,
    std::conditional_t<kTakesTiles<kConfig>, ShuffledAddresses<kPlan>, FragmentAddresses<kPlan>>>;
template <GemmConfig kConfig>
using TileOf = WaveTile<kConfig, decltype(ProductOf<kConfig>()), Fragments<kConfig, PlanA(kConfig)>,
                        Fragments<kConfig, PlanB(kConfig)>>;

// Where several branches follow a WMMA, as in the general kernels, clang 23 can miss a path on
// which too few vector instructions lie between it and the reuse of its registers.
template <typename Tile>
struct SpacedTile : Tile {
  using Tile::Tile;

  LOCKSTEP_DEVICE void Multiply(int index) {
    Tile::Multiply(index);
    if (index < Tile::kMultiplies - 1) return;
    __builtin_amdgcn_sched_barrier(0);
    asm volatile(".rept 8\n v_nop\n .endr");  // What the longest WMMA needs.
    __builtin_amdgcn_sched_barrier(0);
  }
};

struct Meet {
  LOCKSTEP_DEVICE void operator()() const {
    WaitLds();
    Barrier();
  }
};

// Feeds one wave's share of an operand to LDS. Steps past the end of k are zeros.
//
// The two waves of an operand each copy half of every step. A wave can have only three copies in
// flight, so in a deeper ring they take turns at whole steps instead.
template <GemmConfig kConfig>
struct Stream {
  static constexpr int kTurns = kConfig.tile.slots > 4 ? 2 : 1;

  TensorCopy copy;
  GlobalView view;
  Coord step;
  int in_slot;

  template <OperandPlan kPlan>
  static LOCKSTEP_DEVICE Stream Of(int which, OperandCursor<kPlan.operand> cursor, int in_slot) {
    constexpr TileLayout kWhole = kPlan.Layout();
    constexpr TileLayout kShare = {kWhole.rows * kTurns / 2, kWhole.row_bytes, kWhole.pad_bytes};
    cursor.Move(kTurns == 1 ? Coord{which * kShare.rows, 0}
                            : kPlan.operand.At(0, which * kConfig.StepK()));
    Stream stream = {TensorCopy::Of<kShare>(), cursor.view,
                     kPlan.operand.At(0, kTurns * kConfig.StepK()),
                     in_slot + (kTurns == 1 ? which * kShare.Bytes() : 0)};
    if constexpr (kTakesTiles<kConfig>) {
      const int bits = cursor.order.row_bits;
      const int interval = 1 << PadIntervalBits(cursor.order);
      stream.copy =
          TensorCopy::Of(kShare.rows >> bits, kGemmStepBytes << bits, interval, interval / 8);
      stream.view.stride <<= bits;
      stream.view.rows >>= bits;
      stream.view.row_bytes <<= bits;
      stream.step.byte <<= bits;
    }
    return stream;
  }

  LOCKSTEP_DEVICE void Fill(LdsAddress slot) const {
    SpaceCopyFromWmma();
    copy.Issue(view, slot + in_slot);
  }
  LOCKSTEP_DEVICE void Advance() {
    view = view.From(step);
    view.origin = Pinned(view.origin);
    Precompute(Max(view.rows, 0));
    Precompute(Max(view.row_bytes, 0));
  }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void PipelinedGemmWorkgroup(const GemmArguments& arguments, LdsAddress ring) {
  using Tile = TileOf<kConfig>;
  using Feed = Stream<kConfig>;
  using Scales = ScaleCursor<kConfig, Threads(kConfig)>;
  constexpr int kSlots = kConfig.tile.slots;
  constexpr int kSlotBytes = SlotBytes(kConfig);
  constexpr int kOffsetB = PlanA(kConfig).Layout().Bytes();
  constexpr int kOffsetScales = kOffsetB + PlanB(kConfig).Layout().Bytes();
  constexpr int kLaterCopies = (kSlots - 1) / Feed::kTurns - 1;
  static_assert(kConfig.tile.Waves() == 4 && kSlots >= 2 && (kSlots - 1) % Feed::kTurns == 0);
  IssueDuringWmma();

  const GemmParams preloaded = arguments.Preloaded();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize>(preloaded);
  // Each pair of SIMDs gets a wave of either operand.
  const int which = work.wave / 2;
  Feed stream =
      work.wave % 2 == 0
          ? Feed::template Of<PlanA(kConfig)>(which, CursorA<kConfig>(preloaded, work), 0)
          : Feed::template Of<PlanB(kConfig)>(which, CursorB<kConfig>(preloaded, work), kOffsetB);
  const auto is_mine = [&](int step) { return Feed::kTurns == 1 || (step & 1) == which; };
  const auto fill = [&](int slot) {
    if (!is_mine(slot)) return;
    stream.Fill(ring + slot * kSlotBytes);
    stream.Advance();
  };
  // These keep memory busy until the other arguments arrive. More would delay the first scales.
  constexpr int kFirstSteps = Scales::kPieces > 0 ? kSlots / 2 : kSlots - 1;
  Unroll<kFirstSteps>(fill);
  const GemmParams params = arguments.LoadAll();

  Scales scales(params, work);
  const auto fill_scales = [&](int piece, LdsAddress slot) {
    SpaceCopyFromWmma();
    AsyncLoadToLds<4>(scales.Source(piece),
                      slot + kOffsetScales + Scales::Destination(ThreadId(), piece));
    scales.Advance(piece);
  };
  Unroll<kSlots>([&](int slot) {
    if (const bool is_last = slot == kSlots - 1; slot >= kFirstSteps && !is_last) fill(slot);
    Unroll<Scales::kPieces>([&](int piece) { fill_scales(piece, ring + slot * kSlotBytes); });
    // No wave's first scales may queue behind another's later steps.
    if (slot == kFirstSteps - 1 && Scales::kPieces > 0) Barrier();
  });
  const Epilogue<kConfig, kWaveSize> epilogue(params, work);
  Tile tile(params, work, ring, ring + kOffsetB, ring + kOffsetScales);
  if (is_mine(0)) TensorCopy::Wait<kLaterCopies>();  // Never more in flight than in the loop.
  fill(kSlots - 1);
  if (Scales::kPieces > 0) WaitAsync<(kSlots - 1) * Scales::kPieces>();
  Barrier();
  tile.ReadFirstStep();

  // On entry to a step its early reads are done, and the later slots are landing.
  RingPosition<kSlots, kSlotBytes> position;
  int next = 1;
#pragma nounroll
  do {
    const LdsAddress slot = ring + position.offset;
    Interleave<Tile::kMultiplies>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 6, Tile::kLateReads>([&](int i) { tile.ReadLate(i); }),
        At<4>([&] { position.LookAhead(); }),
        Spread<6, 7, Tile::kAddresses>([&](int i) { tile.MoveAddress(i, position.to_next); }),
        At<7>([&] {  // This wave has read this slot, and its share of the next has landed.
          WaitLds();
          if (is_mine(next)) TensorCopy::Wait<kLaterCopies>();
          if (Scales::kPieces > 0) WaitAsync<(kSlots - 2) * Scales::kPieces>();
          SignalBarrier();
        }),
        At<8>([] { WaitBarrier(); }),  // Both now hold for every wave.
        At<8>([&] {
          if (is_mine(next)) stream.Fill(slot);
        }),
        Spread<8, 14, Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); }),
        Spread<9, 16, Scales::kPieces>([&](int i) { fill_scales(i, slot); }), At<12>([&] {
          if (is_mine(next)) stream.Advance();
        }),
        At<14>([&] { position.Advance(); }));
  } while (next++ < work.steps);

  // The look-ahead must drain before the epilogue reuses LDS.
  TensorCopy::Wait<0>();
  if (Scales::kPieces > 0) WaitAsync<0>();
  epilogue.Store(tile, ring, Meet());
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmArguments& arguments) {
  static_assert(LdsBytes(kConfig) <= kLdsBytes);
  const LdsAddress lds = AllocateLds<LdsBytes(kConfig)>();
  if constexpr (kConfig.tile.loader == GemmLoader::kGeneral) {
    GeneralGemmWorkgroup<kConfig, SpacedTile<TileOf<kConfig>>, PlanA(kConfig).Layout()>(
        arguments.LoadAll(), lds, Meet());
  } else {
    PipelinedGemmWorkgroup<kConfig>(arguments, lds);
  }
}

}  // namespace lockstep::gfx1250

// In place of LOCKSTEP_DEFINE_GEMM_KERNEL. Compile it with PRELOAD_TWO_ARGUMENTS.
#define LOCKSTEP_GFX1250_DEFINE_GEMM_KERNEL(name, ...)                    \
  LOCKSTEP_KERNEL(Threads(GemmConfig{__VA_ARGS__}))                       \
  name(Words<64> first, Words<32> second, GemmArguments::Rest /*rest*/) { \
    GemmWorkgroup<GemmConfig{__VA_ARGS__}>(GemmArguments(first, second)); \
  }
