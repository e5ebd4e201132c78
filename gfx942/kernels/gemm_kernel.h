// GEMM on gfx942. One step of a large tile fills LDS, so registers are the second buffer: while
// step t is multiplied, step t + 1 moves from registers to LDS and a later step from memory to
// those registers. Each wave copies its share of a step and multiplies its share of the tile.
#pragma once

#include <cstdint>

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
#include "gfx942/async_copy.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/gemm_config.h"
#include "gfx942/kernels/gemm_mma.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

template <int kBytes>
struct ReadFragment {
  LOCKSTEP_DEVICE auto operator()(LdsAddress address) const { return ReadLds<kBytes>(address); }
};

// Packed f32 cannot run under an MFMA.
inline constexpr BlockScaling kBlockScaling = {.before_multiply = false, .floats_at_once = 1};

template <GemmConfig kConfig, typename Mma = decltype(MmaOf<kConfig>()),
          typename Read = ReadFragment<kConfig.MfmaRunBytes()>>
using TileOf =
    WaveTile<kConfig, kBlockScaling, Mma, OperandFragments<kConfig, Mma, PlanA(kConfig), Read>,
             OperandFragments<kConfig, Mma, PlanB(kConfig), Read>>;

// Feeds successive steps of one operand to LDS, through any of kConfig.tile.slots sets of
// registers. Steps past the end of k are zeros.
template <GemmConfig kConfig, OperandPlan kPlan>
class StagedLoader {
  static constexpr Alignment kAlignment =
      kConfig.tile.loader == GemmLoader::kAligned ? Alignment::kAligned : Alignment::kAny;
  static constexpr auto kCopy = [] {
    if constexpr (kPlan.operand.k_is_row) {
      return TransposePlan::Of(kPlan.Layout(), Threads(kConfig), SizeOf(kConfig.input));
    } else {
      // A small tile goes in short pieces, so that no thread is spare.
      return CopyPlan{kPlan.Layout(), Threads(kConfig),
                      Min(kChunkBytes, kPlan.Layout().Bytes() / Threads(kConfig))};
    }
  }();
  static LOCKSTEP_DEVICE auto MakeCopy() {
    if constexpr (kPlan.operand.k_is_row) {
      return TransposingCopy<kCopy, kAlignment>();
    } else {
      return StagedCopy<kCopy, kAlignment>();
    }
  }

 public:
  using Copy = decltype(MakeCopy());

  LOCKSTEP_DEVICE explicit StagedLoader(const OperandCursor<kPlan.operand>& cursor)
      : cursor_(cursor), offsets_(cursor) {}
  LOCKSTEP_DEVICE void Advance() { cursor_.Step(); }
  LOCKSTEP_DEVICE void Prepare(int op) { Copy::Prepare(op, cursor_.view); }
  LOCKSTEP_DEVICE void Fetch(int set, int fetch) {
    if constexpr (Copy::kAligned) {
      sets_[set].FetchAt(fetch, cursor_.view, offsets_.Of(fetch, cursor_.view));
    } else {
      sets_[set].Fetch(fetch, cursor_.view);
    }
  }
  LOCKSTEP_DEVICE void Commit(int set, int commit, LdsAddress tile) {
    sets_[set].Commit(commit, tile);
  }

 private:
  OperandCursor<kPlan.operand> cursor_;
  PieceOffsets<kCopy, kPlan.operand> offsets_;
  Copy sets_[kConfig.tile.slots];
};

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void PipelinedGemmWorkgroup(const GemmParams& params, LdsAddress lds_a) {
  using Tile = TileOf<kConfig>;
  using LoaderA = StagedLoader<kConfig, PlanA(kConfig)>;
  using LoaderB = StagedLoader<kConfig, PlanB(kConfig)>;
  using CopyA = LoaderA::Copy;
  using CopyB = LoaderB::Copy;
  using Scales = ScaleCursor<kConfig, Threads(kConfig)>;
  constexpr int kSets = kConfig.tile.slots;
  if constexpr (Tile::kAccumulatorRegisters == 256) ReserveAllAgprs();

  const LdsAddress lds_b = lds_a + PlanA(kConfig).Layout().Bytes();
  const LdsAddress lds_scales = lds_b + PlanB(kConfig).Layout().Bytes();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize, kXcds>(params);
  if (work.IsSpare()) return;
  LoaderA a(CursorA<kConfig>(params, work));
  LoaderB b(CursorB<kConfig>(params, work));
  Scales scales(params, work);
  uint32_t scale_words[kSets][Max(1, Scales::kPieces)];
  bool is_at_end[kSets];
  const auto fetch_scales = [&](int set, int i) {
    if (i == 0) is_at_end[set] = scales.IsAtEnd();
    scale_words[set][i] = ReadGlobal<uint32_t>(scales.Source(i));
    scales.Advance(i);
  };
  const auto commit_scales = [&](int set, int i) {
    const uint32_t word = scale_words[set][i];
    WriteLds(lds_scales + Scales::Destination(ThreadId(), i),
             is_at_end[set] ? scales.Tail(i, word) : word);
  };
  const auto fetch_step = [&](int set) __attribute__((always_inline, flatten)) {
    SchedBarrier();  // Or the first step would queue behind parts of later ones.
    Unroll<Scales::kPieces>([&](int i) { fetch_scales(set, i); });
    Unroll<CopyA::kFetches>([&](int i) { a.Fetch(set, i); });
    Unroll<CopyB::kFetches>([&](int i) { b.Fetch(set, i); });
  };
  const auto commit_step = [&](int set) __attribute__((always_inline, flatten)) {
    Unroll<Scales::kPieces>([&](int i) { commit_scales(set, i); });
    Unroll<CopyA::kCommits>([&](int i) { a.Commit(set, i, lds_a); });
    Unroll<CopyB::kCommits>([&](int i) { b.Commit(set, i, lds_b); });
  };

  Unroll<kSets>([&](int set) {
    fetch_step(set);
    a.Advance();
    b.Advance();
    // No wave's first step may queue behind another's second.
    if (set == 0 && kSets > 1) Barrier();
  });
  const Epilogue<kConfig, kWaveSize> epilogue(params, work);
  Tile tile(params, work, lds_a, lds_b, lds_scales);
  tile.ClearAccumulatorsHere();
  commit_step(0);
  fetch_step(0);
  LdsBarrier();
  tile.ReadFirstStep();

  // On entry to a step it is in LDS, its early reads are done, and the next is on its way to `set`.
  //   sixteenth  0            4                8                12  13            16
  //   LDS        | late reads | write next A   | write next B   |   | early reads |
  //   barrier                 ^                                     ^
  //   memory                                   | fetch A            | fetch B     |
  const auto step = [&](auto set) __attribute__((always_inline, flatten)) {
    Interleave<Tile::kMmas>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 3, Tile::kLateReads>([&](int i) { tile.ReadLate(i); }),
        Spread<1, 3, 2>([&](int i) { i == 0 ? a.Advance() : b.Advance(); }),
        Spread<3, 4, CopyA::kPreparations>([&](int i) { a.Prepare(i); }),
        At<4>([] { LdsBarrier(); }),  // Every wave has read this step, so it may be overwritten.
        Spread<4, 6, Scales::kPieces>([&](int i) { commit_scales(set, i); }),
        Spread<6, 8, Scales::kPieces>([&](int i) { fetch_scales(set, i); }),
        Spread<4, 8, CopyA::kCommits>([&](int i) { a.Commit(set, i, lds_a); }),
        Spread<6, 8, CopyB::kPreparations>([&](int i) { b.Prepare(i); }),
        Spread<8, 12, CopyB::kCommits>([&](int i) { b.Commit(set, i, lds_b); }),
        Spread<8, 13, CopyA::kFetches>([&](int i) { a.Fetch(set, i); }),
        Spread<12, 16, CopyB::kFetches>([&](int i) { b.Fetch(set, i); }),
        At<13>([] { LdsBarrier(); }),  // Every wave has written the next step.
        Spread<13, 15, Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); }));
  };
  // The same order for a step of only four long MMAs, each of which covers the accesses before it.
  // Interleave() would leave some until after the last.
  const auto short_step = [&](auto set) __attribute__((always_inline, flatten)) {
    InterleaveExactly<Tile::kMmas>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 1, Tile::kLateReads>([&](int i) { tile.ReadLate(i); }),
        Spread<0, 1, 2>([&](int i) { i == 0 ? a.Advance() : b.Advance(); }),
        At<1>([] { LdsBarrier(); }), At<1>([&] { commit_step(set); }),
        At<1>([&] { fetch_step(set); }), At<2>([] { LdsBarrier(); }),
        Spread<2, 3, Tile::kEarlyReads>([&](int i) { tile.ReadEarly(i); }));
  };
  int steps = work.steps;
#pragma nounroll
  do {
    Unroll<kSets>([&](int i) {
      if constexpr (Tile::kMmas == 4) {
        short_step((i + 1) % kSets);
      } else {
        step((i + 1) % kSets);
      }
    });
  } while ((steps -= kSets) > 0);

  epilogue.Store(tile, lds_a, [] { LdsBarrier(); });
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmParams& params) {
  static_assert(LdsBytes(kConfig) <= kLdsBytes);
  const LdsAddress lds = AllocateLds<TileBytes(kConfig)>();
  if constexpr (kConfig.input == DataType::kF4E2M1x2) {
    static_assert(Threads(kConfig) * kChunkBytes == kMxfp4TableBytes);
    Mxfp4AsBf16::WriteTable(ThreadId());
  }
  if constexpr (kConfig.tile.loader == GemmLoader::kGeneral) {
    GeneralGemmWorkgroup<kConfig, kXcds, TileOf<kConfig>, PlanA(kConfig).Layout()>(
        params, lds, [] { LdsBarrier(); });
  } else {
    PipelinedGemmWorkgroup<kConfig>(params, lds);
  }
}

}  // namespace lockstep::gfx942
