// GEMM on gfx1250. The tensor DMA unit fills a ring of stages in LDS. Four waves, one per SIMD,
// each multiply a quarter of the tile; two post the descriptors for A, and two those for B. One
// split barrier a step both frees what the step has read and publishes the next.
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
#include "common/ops/gemm/kernel/mma.h"
#include "common/ops/gemm/kernel/scales.h"
#include "common/ops/gemm/kernel/tile.h"
#include "common/ops/gemm/kernel/work.h"
#include "common/ops/gemm/params.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/gemm_arguments.h"
#include "gfx1250/kernels/gemm_config.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <GemmConfig kConfig>
LOCKSTEP_DEVICE auto MmaOf() {
  if constexpr (kConfig.scaling == StepScaling::kMx) {
    return MxMma<DeepWmma<kConfig.input>>();
  } else if constexpr (kConfig.input == DataType::kF8E4M3Fnuz) {
    return DecodingMma<Wmma<DataType::kF16>, FnuzAsF16<2 * kChunkBytes>>();
  } else if constexpr (kConfig.scaling == StepScaling::kBlock) {
    return PlainMma<DeepWmma<kConfig.input>>();
  } else {
    return PlainMma<Wmma<kConfig.input>>();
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

// A preshuffled operand keeps its order in LDS, so that tensor DMA moves long rows: a stage of 16
// rows is one run. Padding adds as much as it does to plain rows, after 2^interval bytes.
template <OperandPlan kPlan>
struct Padding {
  static constexpr int kRowBits = __builtin_ctz(kPlan.Layout().row_bytes);

  LOCKSTEP_DEVICE explicit Padding(StorageOrder order)
      : interval(kPlan.steps == 1 && order.byte_bits == 4 ? 10 : kRowBits) {}

  LOCKSTEP_DEVICE int Bytes() const { return kChunkBytes << (interval - kRowBits); }
  LOCKSTEP_DEVICE int Apply(int dense) const { return dense + (dense >> interval) * Bytes(); }

  int interval;
};

// Where a lane reads an operand that may be preshuffled: an address for each read of a fragment.
template <OperandPlan kPlan>
struct ShuffledAddresses {
  static constexpr int kCount = kGemmStepBytes / (kPlan.fragment.Groups() * kPlan.ReadBytes());

  LOCKSTEP_DEVICE ShuffledAddresses(int lane, int first, LdsAddress tile, StorageOrder source) {
    Unroll<kCount>([&](int i) {
      const Coord at = kPlan.LaneOrigin(lane, 0) + kPlan.ReadOrigin(0, 0, i);
      const int dense = source.Offset(at, kPlan.Layout().row_bytes);
      registers[i] =
          Opaque(tile + first * kPlan.Layout().Pitch() + Padding<kPlan>(source).Apply(dense));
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
    kConfig, decltype(MmaOf<kConfig>()), kPlan, ReadFragment<kPlan>,
    std::conditional_t<kTakesTiles<kConfig>, ShuffledAddresses<kPlan>, FragmentAddresses<kPlan>>>;

// The first cycles of a WMMA are closed to arithmetic, but packed f32 runs under the rest.
inline constexpr BlockScaling kBlockScaling = {.before_multiply = true, .floats_at_once = 2};

template <GemmConfig kConfig>
using TileOf = WaveTile<kConfig, kBlockScaling, decltype(MmaOf<kConfig>()),
                        Fragments<kConfig, PlanA(kConfig)>, Fragments<kConfig, PlanB(kConfig)>>;

// Where several branches follow a WMMA, as in the general kernels, clang 23 can miss a path on
// which too few vector instructions lie between it and the reuse of its registers.
template <typename Tile>
struct SpacedTile : Tile {
  using Tile::Tile;

  LOCKSTEP_DEVICE void Multiply(int index) {
    Tile::Multiply(index);
    if (index < Tile::kMmas - 1) return;
    SchedBarrier();
    asm volatile(".rept 8\n v_nop\n .endr");  // What the longest WMMA needs.
    SchedBarrier();
  }
};

// A place in the ring of stages.
template <GemmConfig kConfig>
struct StagePosition {
  // `step` counts from the first of the workgroup.
  static LOCKSTEP_DEVICE bool EndsStage(int step) {
    return StageSteps(kConfig) == 1 || (step & 1) != 0;
  }

  // Moves to the stage of the step after `step`, and returns how far that is.
  LOCKSTEP_DEVICE int Leave(int step) {
    constexpr int kLast = (kGemmStages - 1) * StageBytes(kConfig);
    const int distance = !EndsStage(step) ? 0 : offset == kLast ? -kLast : StageBytes(kConfig);
    offset += distance;
    return distance;
  }

  int offset = 0;
};

// How far the second step of a stage lies from the first.
template <GemmConfig kConfig, OperandPlan kPlan>
LOCKSTEP_DEVICE int SecondStepOffset(StorageOrder order) {
  if constexpr (kPlan.steps == 1) {
    return 0;
  } else if constexpr (kTakesTiles<kConfig>) {
    return Padding<kPlan>(order).Apply(kGemmStepBytes << order.row_bits);
  } else {
    return kPlan.Layout().Offset(kPlan.operand.Step());
  }
}

// Feeds one wave's half of an operand's rows to LDS, a few rows at a time. Steps past the end of k
// are zeros.
template <GemmConfig kConfig>
struct TensorLoader {
  static constexpr int kCopies = CopiesPerStep(kConfig);

  // A distance in the view, and the same in LDS.
  struct Hop {
    Coord source;
    int destination;
  };

  TensorCopy copy;
  TensorCopy last_copy;  // Of a step.
  GlobalView view;
  LdsAddress destination;
  Hop to_next_copy;
  Hop to_next_step;
  Hop to_next_stage;
  StagePosition<kConfig> position = {};

  template <OperandPlan kPlan>
  static LOCKSTEP_DEVICE TensorLoader Of(int which, OperandCursor<kPlan.operand> cursor,
                                         LdsAddress tile) {
    constexpr TileLayout kWhole = kPlan.Layout();
    constexpr int kRows = kPlan.RowsPerCopy(kCopies);
    constexpr int kLastCopy = (kCopies - 1) * kRows;
    constexpr int kLastStep = kWhole.rows / 2 - kPlan.RowsPerStep();
    static_assert(TensorRequests(kRows, kWhole.row_bytes) <= kMostRequestsPerCopy);
    static_assert(kLastCopy < kPlan.RowsPerStep() &&
                  (!kTakesTiles<kConfig> || kRows % kShuffledRows == 0));

    // A row of the view is a row of preshuffled tiles.
    const int bits = kTakesTiles<kConfig> ? cursor.order.row_bits : 0;
    const auto copy_of = [&](int rows) {
      if constexpr (kTakesTiles<kConfig>) {
        const Padding<kPlan> padding(cursor.order);
        return TensorCopy::Of(rows >> bits, kWhole.row_bytes << bits, 1 << padding.interval,
                              padding.Bytes());
      } else {
        return TensorCopy::Of(rows, kWhole.row_bytes, kWhole.row_bytes, kWhole.pad_bytes);
      }
    };
    const auto hop = [&](int rows, int k) {
      const Coord along_k = kPlan.operand.At(0, k);
      return Hop{{(rows >> bits) + along_k.row, along_k.byte << bits}, rows * kWhole.Pitch()};
    };
    cursor.Move({which * kWhole.rows / 2, 0});
    cursor.view.stride <<= bits;
    cursor.view.rows >>= bits;
    cursor.view.row_bytes <<= bits;
    return {.copy = copy_of(kRows),
            .last_copy = copy_of(kPlan.RowsPerStep() - kLastCopy),
            .view = cursor.view,
            .destination = tile + which * kWhole.Bytes() / 2,
            .to_next_copy = hop(kRows, 0),
            .to_next_step = hop(kLastStep - kLastCopy, 0),
            .to_next_stage = hop(-kLastStep - kLastCopy, kPlan.steps * kConfig.StepK())};
  }

  // Each of a step's kCopies takes a Fill() and then an Advance().
  LOCKSTEP_DEVICE void Fill(int index) const {
    SpaceCopyFromWmma();
    (index < kCopies - 1 ? copy : last_copy).Issue(view, destination);
  }
  LOCKSTEP_DEVICE void Advance(int step, int index) {
    Hop hop = to_next_copy;
    if (index == kCopies - 1) {
      hop = position.EndsStage(step) ? Hop(to_next_stage) : Hop(to_next_step);
      hop.destination += position.Leave(step);
    }
    view = view.From(hop.source);
    view.origin = Pinned(view.origin);
    destination = Pinned(destination + hop.destination);
    Precompute(Max(view.rows, 0));
    Precompute(Max(view.row_bytes, 0));
  }
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void PipelinedGemmWorkgroup(const GemmArguments& arguments, LdsAddress ring) {
  using Tile = TileOf<kConfig>;
  using Loader = TensorLoader<kConfig>;
  using Scales = ScaleCursor<kConfig, Threads(kConfig)>;
  using FragmentsB = Fragments<kConfig, PlanB(kConfig)>;
  constexpr int kSlots = kConfig.tile.slots;
  constexpr int kSteps = StageSteps(kConfig);
  constexpr int kCopies = Loader::kCopies;
  constexpr int kScaleBytes = kConfig.ScaleBytes(Threads(kConfig));
  constexpr int kOffsetB = PlanA(kConfig).Layout().Bytes();
  constexpr int kOffsetScales = kGemmStages * StageBytes(kConfig);
  // Copies run two stages ahead. A step's only copy follows its barrier, so it can be a step more.
  constexpr int kAhead = 2 * kSteps + (kCopies == 1 ? 1 : 0);
  constexpr int kFirstFill = kCopies == 1 ? 8 : 0;
  static_assert(kConfig.tile.Waves() == 4 && kSlots == kGemmStages * kSteps);
  // So many copies follow those of a stage by the barrier that publishes it.
  constexpr int kLaterCopies = kTensorCopiesInFlight - 1;
  static_assert((kAhead - kSteps - 1) * kCopies + kCopies / 2 >= kLaterCopies);
  IssueDuringWmma();

  const GemmParams preloaded = arguments.Preloaded();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize, kXcds>(preloaded);
  const int which = work.wave / 2;
  Loader loader =
      work.wave % 2 == 0
          ? Loader::template Of<PlanA(kConfig)>(which, CursorA<kConfig>(preloaded, work), ring)
          : Loader::template Of<PlanB(kConfig)>(which, CursorB<kConfig>(preloaded, work),
                                                ring + kOffsetB);
  const auto fill = [&](int i) {
    loader.Fill(i % kCopies);
    loader.Advance(i / kCopies, i % kCopies);
  };
  // These keep memory busy until the other arguments arrive. More would delay the first scales.
  constexpr int kFirstCopies = kTensorCopiesInFlight - (Scales::kPieces > 0 ? 1 : 0);
  Unroll<kFirstCopies>(fill);
  const GemmParams params = arguments.LoadAll();

  Scales scales(params, work);
  const auto fill_scales = [&](int piece, int slot_offset) {
    SpaceCopyFromWmma();
    AsyncLoadToLds<4>(scales.Source(piece),
                      ring + kOffsetScales + slot_offset + Scales::Destination(ThreadId(), piece));
    scales.Advance(piece);
  };
  Unroll<kSlots>([&](int slot) {
    Unroll<Scales::kPieces>([&](int piece) { fill_scales(piece, slot * kScaleBytes); });
    if (slot == 1) UnrollRange<kFirstCopies, kTensorCopiesInFlight>(fill);
  });
  const Epilogue<kConfig, kWaveSize> epilogue(params, work);
  Tile tile(params, work, ring, ring + kOffsetB, ring + kOffsetScales);
  // The last of these has waited for the first stage.
  static_assert((kAhead - kSteps) * kCopies >= kTensorCopiesInFlight);
  UnrollRange<kTensorCopiesInFlight, kAhead * kCopies>(fill);
  if (Scales::kPieces > 0) WaitAsync<(kSlots - 1) * Scales::kPieces>();
  Barrier();
  tile.ReadFirstStep();

  // Within its stage, an operand's next step lies this far on. The sign alternates.
  int in_stage_a = SecondStepOffset<kConfig, PlanA(kConfig)>(params.a.order);
  int in_stage_b = SecondStepOffset<kConfig, PlanB(kConfig)>(params.b.order);
  StagePosition<kConfig> stage;
  RingPosition<kSlots, kScaleBytes> scale_slot;
  int to_next_stage = 0;
  const auto move_address = [&](int i) {
    const bool is_scale = FragmentsB::Scales::kAddresses > 0 &&
                          (i == FragmentsB::kAddresses - 1 || i == Tile::kAddresses - 1);
    tile.MoveAddress(
        i, is_scale ? scale_slot.to_next
                    : to_next_stage + (i < FragmentsB::kAddresses ? in_stage_b : in_stage_a));
  };

  int step = 0;
  // On entry to a step its early reads are done, and the later stages are landing.
  //   sixteenth  0                    6        7        8                  14     16
  //   LDS        | late reads         | next addresses  | next early reads |
  //   barrier                                  ^ signal ^ wait
  //   copies     | two stages ahead; a step's only copy follows the barrier       |
#pragma nounroll
  do {
    Interleave<Tile::kMmas>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 6, Tile::kLateReads>([&](int i) { tile.ReadLate(i); }),
        At<3>([&] { to_next_stage = Pinned(stage.Leave(step)); }),
        Spread<5, 6, (Scales::kPieces > 0)>([&](int) { scale_slot.LookAhead(); }),
        Spread<6, 7, Tile::kAddresses>(move_address),
        At<7>([&] {  // This wave has read this step, and its share of the next has landed.
          WaitLds();
          TensorCopy::Wait<kLaterCopies>();
          if (Scales::kPieces > 0) WaitAsync<(kSlots - 2) * Scales::kPieces>();
          SignalBarrier();
        }),
        At<8>([] { WaitBarrier(); }),  // Both now hold for every wave.
        Spread<kFirstFill, 16, kCopies>([&](int i) { loader.Fill(i); }),
        Spread<8, 14, Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); }),
        Spread<9, 16, Scales::kPieces>([&](int i) { fill_scales(i, scale_slot.offset); }),
        Spread<kFirstFill + 2, 16, kCopies>([&](int i) { loader.Advance(step + kAhead, i); }));
    if (Scales::kPieces > 0) scale_slot.Advance();
    in_stage_a = -in_stage_a;
    in_stage_b = -in_stage_b;
  } while (++step < work.steps);

  // The look-ahead must drain before the epilogue reuses LDS.
  TensorCopy::Wait<0>();
  if (Scales::kPieces > 0) WaitAsync<0>();
  epilogue.Store(tile, ring, [] { LdsBarrier(); });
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
