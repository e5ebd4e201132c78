// The gated delta net's recurrence on gfx942. LDS holds one chunk of the two wide tensors, each
// written in one step and read in another. Registers are the queue behind it, and the narrow
// tensors never leave them. Four waves, one per SIMD, all copy and all multiply.
//
// A step is a chain: collect, multiply, round, publish, barrier. Other work sits where that chain
// waits for LDS.
#pragma once

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/chunk.h"
#include "common/ops/gdn/kernel/memory.h"
#include "gfx942/async_copy.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/gdn_config.h"
#include "gfx942/kernels/gdn_mma.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

using GdnKeyCopy = StagedCopy<CopyPlan{kGdnKeyTile, gdn::kWaves* kWaveSize}>;
using GdnKeyRows = gdn::LdsRows<kGdnKeyTile>;

// Chunks in registers. Wide slices have no room for two, but last longer than a load's round trip.
constexpr int GdnQueueDepth(gdn::Variant variant, int slice) {
  return slice <= (variant == gdn::Variant::kScan ? 32 : 16) ? 2 : 1;
}

LOCKSTEP_DEVICE void StepBarrier() {
  LdsBarrier();
  SchedBarrier();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  using Wave = gdn::ScanWave<GdnMma, kSlice, kXcds>;
  using gdn::GlobalRows;
  constexpr int kDepth = GdnQueueDepth(gdn::Variant::kScan, kSlice);
  const LdsAddress lds = AllocateLds<GdnLdsBytes(gdn::Variant::kScan, kSlice)>();
  const GdnKeyRows k_tile = {lds};
  const GdnKeyRows w_tile = {lds + kGdnKeyTile.Bytes()};
  Wave wave(params, lds + 2 * kGdnKeyTile.Bytes());

  struct {
    GdnKeyCopy k, w;
    Wave::Values u;
    Wave::Gates g;
    Wave::KeyGates gk = {};
  } queue[kDepth];
  const auto fetch_narrow = [&](auto& into, int chunk) {
    into.u = wave.ReadValues(GlobalRows{wave.U(chunk)});
    into.g = wave.ReadGates(GlobalRows{wave.G(chunk)}, chunk);
    if (wave.HasKeyGates()) into.gk = wave.ReadKeyGates(GlobalRows{wave.Gk(chunk)});
  };
  Unroll<kDepth>([&](int chunk) {
    queue[chunk].w.Fetch(wave.W(chunk));
    queue[chunk].k.Fetch(wave.K(chunk));
    fetch_narrow(queue[chunk], chunk);
  });
  wave.LoadInitialState();
  queue[0].w.Commit(w_tile.tile);
  queue[0].w.Fetch(wave.W(kDepth));
  queue[0].k.Commit(k_tile.tile);
  queue[0].k.Fetch(wave.K(kDepth));
  StepBarrier();
  auto w = wave.ReadKeyRows(w_tile);
  wave.PublishState();
  wave.StoreSnapshot(0);

  // On entry the chunk's state is published, its k is in LDS and its w in registers.
  //   chain  | w S, publish updates     | S += k^T updates, publish S |
  //   beside | decay S, next w to LDS   | next k to LDS               |
  gdn::ForEachChunk<kDepth>(wave.Chunks(), [&](int chunk, int parity) __attribute__((flatten)) {
    auto& now = queue[parity];
    auto& next = queue[(parity + 1) % kDepth];
    StepBarrier();
    wave.CollectState();
    SchedBarrier();
    wave.ApplyGates(now.g);
    SchedBarrier();
    const KeyColumnReader k_reader(k_tile, wave.place());
    SchedBarrier();
    wave.MultiplyWS(w);
    next.w.Commit(w_tile.tile);
    SchedBarrier();
    wave.PublishUpdates(now.u);
    SchedBarrier();
    wave.StoreNewValues(chunk);
    next.w.Fetch(wave.W(chunk + 1 + kDepth));
    if (wave.HasKeyGates()) wave.ApplyKeyGates(now.gk);

    StepBarrier();
    wave.CollectUpdates();
    SchedBarrier();
    const auto k = k_reader.Sorted<typename Wave::KeyColumns>();
    fetch_narrow(now, chunk + kDepth);
    SchedBarrier();
    wave.UpdateState(k);
    w = wave.ReadKeyRows(w_tile);
    next.k.Commit(k_tile.tile);
    SchedBarrier();
    wave.PublishState();
    SchedBarrier();
    wave.StoreSnapshot(chunk + 1);
    next.k.Fetch(wave.K(chunk + 1 + kDepth));
  });
  wave.Finish(StepBarrier);
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnFusedWorkgroup(const gdn::FusedParams& params) {
  using Wave = gdn::FusedWave<GdnMma, kSlice, kXcds>;
  using gdn::GlobalRows;
  constexpr int kDepth = GdnQueueDepth(gdn::Variant::kFused, kSlice);
  static_assert(GdnLdsBytes(gdn::Variant::kFused, kSlice) <= kLdsBytes);
  const LdsAddress lds = AllocateLds<GdnLdsBytes(gdn::Variant::kFused, kSlice)>();
  const GdnKeyRows k_tile = {lds};
  const GdnKeyRows q_tile = {lds + kGdnKeyTile.Bytes()};
  Wave wave(params, lds + 2 * kGdnKeyTile.Bytes());

  struct {
    GdnKeyCopy k, q;
    Wave::Values v;
    Wave::Scales scales;
    Wave::Factors factors;
  } queue[kDepth];
  const auto fetch_values = [&](auto& into, int chunk) {
    into.v = wave.ReadValues(GlobalRows{wave.V(chunk)});
    into.scales = wave.ReadScales(GlobalRows{wave.ScaleRows(chunk)});
  };
  const auto fetch_factors = [&](auto& into, int chunk) {
    into.factors = wave.ReadFactors(GlobalRows{wave.FactorRows(chunk, wave.HasBothHalves())});
  };
  Unroll<kDepth>([&](int chunk) {
    queue[chunk].q.Fetch(wave.Q(chunk));
    queue[chunk].k.Fetch(wave.K(chunk));
    fetch_values(queue[chunk], chunk);
    fetch_factors(queue[chunk], chunk);
  });
  wave.LoadInitialState();
  queue[0].q.Commit(q_tile.tile);
  queue[0].q.Fetch(wave.Q(kDepth));
  queue[0].k.Commit(k_tile.tile);
  queue[0].k.Fetch(wave.K(kDepth));
  StepBarrier();
  auto k_rows = wave.ReadKeyRows(k_tile);
  auto q_rows = wave.ReadKeyRows(q_tile);
  wave.PublishState();

  // On entry the chunk's state is published, its k is in LDS, and its rows are in registers.
  //   chain  | k S, publish residuals | T and P, publish updates | S += k^T updates, publish S |
  //   beside | next q to LDS, q S     | decay S, next k to LDS   | read the next rows          |
  gdn::ForEachChunk<kDepth>(wave.Chunks(), [&](int chunk, int parity) __attribute__((flatten)) {
    auto& now = queue[parity];
    auto& next = queue[(parity + 1) % kDepth];
    StepBarrier();
    wave.CollectState();
    SchedBarrier();
    next.q.Commit(q_tile.tile);
    next.q.Fetch(wave.Q(chunk + 1 + kDepth));
    SchedBarrier();
    wave.MultiplyKS(k_rows);
    const KeyColumnReader k_reader(k_tile, wave.place());
    SchedBarrier();
    wave.PublishResiduals(now.v, now.scales);
    wave.MultiplyQS(q_rows);

    StepBarrier();
    wave.CollectResiduals();
    SchedBarrier();
    wave.ApplyScales(now.scales);
    next.k.Commit(k_tile.tile);
    SchedBarrier();
    wave.MultiplyResiduals(now.factors);
    next.k.Fetch(wave.K(chunk + 1 + kDepth));
    wave.PublishUpdates(now.scales);
    SchedBarrier();
    const auto k_columns = [&] { return k_reader.Sorted<typename Wave::KeyColumns>(); };
    wave.FixUp(chunk, now.scales, k_columns, StepBarrier);
    fetch_values(now, chunk + kDepth);
    wave.StoreOutput(chunk);

    StepBarrier();
    wave.CollectUpdates();
    SchedBarrier();
    const auto sorted = k_columns();
    SchedBarrier();
    wave.UpdateState(sorted);
    k_rows = wave.ReadKeyRows(k_tile);
    q_rows = wave.ReadKeyRows(q_tile);
    SchedBarrier();
    wave.PublishState();
    SchedBarrier();
    fetch_factors(now, chunk + kDepth);
  });
  wave.Finish(StepBarrier);
}

}  // namespace lockstep::gfx942
