// GEMM on gfx942. One step of a large tile fills LDS, so registers are the second buffer: while
// step t is multiplied, step t + 1 moves from registers to LDS and step t + 2 from memory to
// registers. Four waves, one per SIMD, each copy a quarter of a step and multiply a quarter of the
// tile.
#pragma once

#include "common/gemm_config.h"
#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gemm_epilogue.h"
#include "common/kernel/gemm_tile.h"
#include "common/kernel/interleave.h"
#include "common/layout.h"
#include "gfx942/async_copy.h"
#include "gfx942/chip.h"
#include "gfx942/gemm_config.h"
#include "gfx942/isa.h"

namespace lockstep::gfx942 {

struct ReadFragment {
  LOCKSTEP_DEVICE auto operator()(LdsAddress address) const {
    return ReadLds<kChunkBytes>(address);
  }
};

template <GemmConfig kConfig, OperandPlan kPlan>
LOCKSTEP_DEVICE auto MakeCopy() {
  constexpr Alignment kAlignment =
      kConfig.tile.needs_alignment ? Alignment::kAligned : Alignment::kAny;
  if constexpr (kPlan.operand.k_is_row) {
    return TransposingCopy<
        TransposePlan::Of(kPlan.Layout(), Threads(kConfig), SizeOf(kConfig.input)), kAlignment>();
  } else {
    return StagedCopy<CopyPlan{kPlan.Layout(), Threads(kConfig)}, kAlignment>();
  }
}

template <GemmConfig kConfig>
LOCKSTEP_DEVICE void GemmWorkgroup(const GemmParams& params) {
  using Tile = WaveTile<Mfma<kConfig.input>, OperandFragments<PlanA(kConfig), ReadFragment>,
                        OperandFragments<PlanB(kConfig), ReadFragment>>;
  static_assert(kConfig.tile.slots == 1 && LdsBytes(kConfig) <= kLdsBytes);
  if constexpr (Tile::kSumRegisters == 256) ReserveAllAgprs();

  const LdsAddress lds_a = AllocateLds<LdsBytes(kConfig)>();
  const LdsAddress lds_b = lds_a + PlanA(kConfig).Layout().Bytes();
  const GemmWork work = FindGemmWork<kConfig, kWaveSize>(params);
  GlobalView view_a = work.a;
  GlobalView view_b = work.b;
  auto a = MakeCopy<kConfig, PlanA(kConfig)>();
  auto b = MakeCopy<kConfig, PlanB(kConfig)>();
  Tile tile(work, lds_a, lds_b);
  const auto advance_a = [&] { StepView<kConfig.A().Step()>(view_a); };
  const auto advance_b = [&] { StepView<kConfig.B().Step()>(view_b); };

  a.Fetch(view_a);
  b.Fetch(view_b);
  advance_a();
  advance_b();
  a.Commit(lds_a);
  a.Fetch(view_a);
  b.Commit(lds_b);
  b.Fetch(view_b);
  WaitLds();
  Barrier();
  Unroll<Tile::kFragments>([&](int i) { tile.Read(0, i); });

  // On entry to a step it is in LDS, its first half is in registers, and the next step is being
  // fetched. Steps past the end of k are zeros.
  int steps = work.steps;
#pragma nounroll
  do {
    Interleave<Tile::kMultiplies>(
        [&](int i) { tile.Multiply(i); },
        Spread<0, 3, Tile::kFragments>([&](int i) { tile.Read(1, i); }),
        Spread<1, 3, 2>([&](int i) { i == 0 ? advance_a() : advance_b(); }),
        At<4>([] {  // Every wave has read this step, so it may be overwritten.
          WaitLds();
          Barrier();
        }),
        Spread<3, 4, a.kPreparations>([&](int i) { a.Prepare(i, view_a); }),
        Spread<4, 8, a.kCommits>([&](int i) { a.Commit(i, lds_a); }),
        Spread<6, 8, b.kPreparations>([&](int i) { b.Prepare(i, view_b); }),
        Spread<8, 12, b.kCommits>([&](int i) { b.Commit(i, lds_b); }),
        Spread<8, 13, a.kFetches>([&](int i) { a.Fetch(i, view_a); }),
        Spread<12, 16, b.kFetches>([&](int i) { b.Fetch(i, view_b); }),
        At<13>([] {  // Every wave has written the next step.
          WaitLds();
          Barrier();
        }),
        Spread<13, 15, Tile::kFragments>([&](int i) { tile.Read(0, i); }));
  } while (--steps > 0);

  WaitLds();
  Barrier();
  StoreSums<kConfig, LdsBytes(kConfig)>(tile, work, params, lds_a);
}

}  // namespace lockstep::gfx942
