// The gated delta net's walks on gfx942. LDS holds one chunk of the two wide tensors, each written
// in one phase and read in another. Registers are the queue behind it, and the narrow tensors never
// leave them. Four waves, one per SIMD, all copy and all multiply.
//
// A phase is a chain: collect, multiply, round, publish, barrier. Other work sits where that chain
// waits for LDS.
#pragma once

#include "common/gdn_config.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_chunk.h"
#include "common/kernel/gdn_memory.h"
#include "common/layout.h"
#include "gfx942/async_copy.h"
#include "gfx942/chip.h"
#include "gfx942/gdn_config.h"
#include "gfx942/gdn_matrix.h"
#include "gfx942/isa.h"

namespace lockstep::gfx942 {

using GdnKeyCopy = StagedCopy<CopyPlan{kGdnKeyTile, gdn::kWaves * kWaveSize}>;
using GdnKeyRows = gdn::LdsRows<kGdnKeyTile>;

// Chunks in registers. Wide slices have no room for two, but last longer than a load's round trip.
constexpr int GdnQueueDepth(gdn::Walk walk, int slice) {
  return slice <= (walk == gdn::Walk::kScan ? 32 : 16) ? 2 : 1;
}

LOCKSTEP_DEVICE void EndPhase() {
  WaitLds();
  Barrier();
  gdn::PinOrder();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  using Wave = gdn::ScanWave<GdnMatrix, kSlice>;
  using gdn::GlobalRows, gdn::PinOrder;
  constexpr int kDepth = GdnQueueDepth(gdn::Walk::kScan, kSlice);
  const LdsAddress lds = AllocateLds<GdnLdsBytes(gdn::Walk::kScan, kSlice)>();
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
  EndPhase();
  auto w = wave.ReadKeyRows(w_tile);
  wave.PublishState();
  wave.StoreSnapshot(0);

  // On entry the chunk's state is published, its k is in LDS and its w in registers.
  gdn::ForEachChunk<kDepth>(wave.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
    auto& now = queue[turn];
    auto& next = queue[(turn + 1) % kDepth];
    EndPhase();
    wave.CollectState();
    PinOrder();
    wave.ApplyGates(now.g);
    PinOrder();
    const KeyColumnReader k_reader(k_tile, wave.place());
    PinOrder();
    wave.Recall(w);
    next.w.Commit(w_tile.tile);
    PinOrder();
    wave.PublishUpdates(now.u);
    PinOrder();
    wave.StoreNewValues(chunk);
    next.w.Fetch(wave.W(chunk + 1 + kDepth));
    if (wave.HasKeyGates()) wave.ApplyKeyGates(now.gk);

    EndPhase();
    wave.CollectUpdates();
    PinOrder();
    const auto k = k_reader.Sorted<typename Wave::KeyColumns>();
    fetch_narrow(now, chunk + kDepth);
    PinOrder();
    wave.UpdateState(k);
    w = wave.ReadKeyRows(w_tile);
    next.k.Commit(k_tile.tile);
    PinOrder();
    wave.PublishState();
    PinOrder();
    wave.StoreSnapshot(chunk + 1);
    next.k.Fetch(wave.K(chunk + 1 + kDepth));
  });
  wave.StoreFinalState();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnFusedWorkgroup(const gdn::FusedParams& params) {
  using Wave = gdn::FusedWave<GdnMatrix, kSlice>;
  using gdn::GlobalRows, gdn::PinOrder;
  constexpr int kDepth = GdnQueueDepth(gdn::Walk::kFused, kSlice);
  static_assert(GdnLdsBytes(gdn::Walk::kFused, kSlice) <= kLdsBytes);
  const LdsAddress lds = AllocateLds<GdnLdsBytes(gdn::Walk::kFused, kSlice)>();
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
    into.factors = wave.ReadFactors(GlobalRows{wave.FactorRows(chunk, wave.HasBothSteps())});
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
  EndPhase();
  auto k_rows = wave.ReadKeyRows(k_tile);
  auto q_rows = wave.ReadKeyRows(q_tile);
  wave.PublishState();

  // On entry the chunk's state is published, its k is in LDS, and its rows are in registers.
  gdn::ForEachChunk<kDepth>(wave.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
    auto& now = queue[turn];
    auto& next = queue[(turn + 1) % kDepth];
    EndPhase();
    wave.CollectState();
    PinOrder();
    next.q.Commit(q_tile.tile);
    next.q.Fetch(wave.Q(chunk + 1 + kDepth));
    PinOrder();
    wave.Recall(k_rows);
    const KeyColumnReader k_reader(k_tile, wave.place());
    PinOrder();
    wave.PublishResiduals(now.v, now.scales);
    wave.Query(q_rows);

    EndPhase();
    wave.CollectResiduals();
    PinOrder();
    wave.ApplyScales(now.scales);
    next.k.Commit(k_tile.tile);
    PinOrder();
    wave.MultiplyResiduals(now.factors);
    next.k.Fetch(wave.K(chunk + 1 + kDepth));
    wave.PublishUpdates(now.scales);
    PinOrder();
    const auto k_columns = [&] { return k_reader.Sorted<typename Wave::KeyColumns>(); };
    wave.Mend(chunk, now.scales, k_columns, EndPhase);
    fetch_values(now, chunk + kDepth);
    wave.StoreOutput(chunk);

    EndPhase();
    wave.CollectUpdates();
    PinOrder();
    const auto sorted = k_columns();
    PinOrder();
    wave.UpdateState(sorted);
    k_rows = wave.ReadKeyRows(k_tile);
    q_rows = wave.ReadKeyRows(q_tile);
    PinOrder();
    wave.PublishState();
    PinOrder();
    fetch_factors(now, chunk + kDepth);
  });
  wave.StoreFinalState();
}

}  // namespace lockstep::gfx942
