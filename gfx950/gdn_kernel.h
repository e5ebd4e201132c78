// The gated delta net's walks on gfx950. Every tensor streams straight into two slots of LDS. A
// slot is read in one phase and refilled in the next, so each phase starts some loads and each load
// has well over a chunk's time to land. Four waves, one per SIMD, all copy and all multiply.
//
// A phase is a chain: collect, multiply, round, publish, barrier. Other work sits where that chain
// waits for LDS.
#pragma once

#include "common/gdn_config.h"
#include "common/global_view.h"
#include "common/kernel/builtins.h"
#include "common/kernel/gdn_chunk.h"
#include "common/kernel/gdn_memory.h"
#include "common/layout.h"
#include "gfx950/async_copy.h"
#include "gfx950/chip.h"
#include "gfx950/gdn_config.h"
#include "gfx950/gdn_matrix.h"
#include "gfx950/isa.h"

namespace lockstep::gfx950 {

// The two slots of one tensor, which it takes from `unused`. Even chunks use the first.
template <auto kPlan, typename Rows>
class PlannedSlots {
 public:
  // The loads of a fill that every wave issues.
  static constexpr int kLoads = kPlan.FullPieces();

  LOCKSTEP_DEVICE explicit PlannedSlots(LdsAddress& unused) : first_(unused) {
    unused += 2 * kPlan.layout.Bytes();
  }

  LOCKSTEP_DEVICE Rows operator[](int turn) const {
    return {first_ + turn % 2 * kPlan.layout.Bytes()};
  }
  LOCKSTEP_DEVICE void Fill(int turn, const GlobalView& view) const {
    copy_.Issue(view, (*this)[turn].tile);
  }
  // Takes the first half of the rows from one view, and the second from another.
  LOCKSTEP_DEVICE void Fill(int turn, const GlobalView& top, const GlobalView& bottom) const {
    Unroll<kLoads>(
        [&](int i) { copy_.Issue(i, i < kLoads / 2 ? top : bottom, (*this)[turn].tile); });
  }

 private:
  gfx9::DirectCopy<kPlan, LoadToLds<kPlan.lane_bytes>> copy_;
  LdsAddress first_;
};

template <TileLayout kLayout, int kLaneBytes = kChunkBytes>
using SlotPair =
    PlannedSlots<CopyPlan{kLayout, gdn::kWaves * kWaveSize, kLaneBytes}, gdn::LdsRows<kLayout>>;

template <int kSlice>
inline constexpr gdn::InterleavedPlan kGdnValuePlan = {
    {GdnValueTile(kSlice), gdn::kWaves * kWaveSize}, GdnMatrix::kLayout.run};

template <int kSlice>
using ValueSlots = PlannedSlots<kGdnValuePlan<kSlice>, gdn::InterleavedRows<kGdnValuePlan<kSlice>>>;

// Afterwards all waves' LDS accesses are done, and so are all but their latest kPending global
// ones.
template <int kPending>
LOCKSTEP_DEVICE void EndPhase() {
  WaitVmem<kPending>();
  WaitLds();
  Barrier();
  gdn::PinOrder();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  using Wave = gdn::ScanWave<GdnMatrix, kSlice>;
  using gdn::PinOrder;
  LdsAddress unused = AllocateLds<GdnLdsBytes(gdn::Walk::kScan, kSlice)>();
  const SlotPair<kGdnKeyTile> k_slots(unused);
  const SlotPair<kGdnKeyTile> w_slots(unused);
  const ValueSlots<kSlice> u_slots(unused);
  const SlotPair<kGdnGateTile, 4> g_slots(unused);
  const SlotPair<kGdnKeyGateTile, 4> gk_slots(unused);
  Wave wave(params, unused);
  const auto fill_narrow = [&](int turn, int chunk) {
    u_slots.Fill(turn, wave.U(chunk));
    g_slots.Fill(turn, wave.G(chunk));
    if (wave.HasKeyGates()) gk_slots.Fill(turn, wave.Gk(chunk));
  };
  // Loads and stores retire in one order. These are the fewest that a wave issues in each phase.
  constexpr int kFirst = decltype(w_slots)::kLoads + Wave::kValueStores;
  constexpr int kSecond = decltype(u_slots)::kLoads + decltype(k_slots)::kLoads;  // And a snapshot.
  constexpr int kFewStores = Wave::SnapshotStores(true);
  constexpr int kManyStores = Wave::SnapshotStores(false);
  static_assert(kFewStores <= kManyStores);

  Unroll<2>([&](int chunk) {
    w_slots.Fill(chunk, wave.W(chunk));
    k_slots.Fill(chunk, wave.K(chunk));
    fill_narrow(chunk, chunk);
  });
  wave.LoadInitialState();
  EndPhase<0>();
  auto w = wave.ReadKeyRows(w_slots[0]);
  wave.PublishState();
  wave.StoreSnapshot(0);

  // On entry the chunk's state is published and its w is in registers.
  gdn::ForEachChunk<2>(wave.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
    // This chunk has landed.
    if (params.states.is_value_major != 0) WaitVmem<kFirst + kSecond + 2 * kFewStores>();
    EndPhase<kFirst + kSecond + 2 * kManyStores>();
    wave.CollectState();
    const auto gates = wave.ReadGates(g_slots[turn], chunk);
    const auto u = wave.ReadValues(u_slots[turn]);
    PinOrder();
    w_slots.Fill(turn, wave.W(chunk + 2));
    PinOrder();
    const auto k = ReadKeyColumns(wave, k_slots[turn]);
    wave.Recall(w);
    wave.ApplyGates(gates);
    PinOrder();
    wave.PublishUpdates(u);
    PinOrder();
    wave.StoreNewValues(chunk);
    if (wave.HasKeyGates()) wave.ApplyKeyGates(wave.ReadKeyGates(gk_slots[turn]));

    EndPhase<Wave::kValueStores + kSecond + kFewStores +
             kFirst>();  // The next chunk's w has landed.
    wave.CollectUpdates();
    PinOrder();
    fill_narrow(turn, chunk + 2);
    k_slots.Fill(turn, wave.K(chunk + 2));
    PinOrder();
    w = wave.ReadKeyRows(w_slots[turn + 1]);
    wave.UpdateState(k);
    PinOrder();
    wave.PublishState();
    PinOrder();
    wave.StoreSnapshot(chunk + 1);
  });
  WaitVmem<0>();  // The look-ahead must drain before LDS passes to another workgroup.
  wave.StoreFinalState();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnFusedWorkgroup(const gdn::FusedParams& params) {
  using Wave = gdn::FusedWave<GdnMatrix, kSlice>;
  using gdn::PinOrder;
  static_assert(GdnLdsBytes(gdn::Walk::kFused, kSlice) <= kLdsBytes);
  LdsAddress unused = AllocateLds<GdnLdsBytes(gdn::Walk::kFused, kSlice)>();
  const SlotPair<kGdnKeyTile> k_slots(unused);
  const SlotPair<kGdnKeyTile> q_slots(unused);
  const SlotPair<kGdnFactorTile> factor_slots(unused);
  const ValueSlots<kSlice> v_slots(unused);
  const SlotPair<kGdnScaleTile> scale_slots(unused);
  Wave wave(params, unused);
  const auto fill_factors = [&](int turn, int chunk) {
    factor_slots.Fill(turn, wave.FactorRows(chunk, false), wave.FactorRows(chunk, true));
  };
  const auto fill_narrow = [&](int turn, int chunk) {
    v_slots.Fill(turn, wave.V(chunk));
    scale_slots.Fill(turn, wave.ScaleRows(chunk));
  };
  // Loads and stores retire in one order. These are the fewest that a wave issues in each phase.
  constexpr int kFirst = decltype(q_slots)::kLoads;
  constexpr int kSecond = decltype(k_slots)::kLoads + Wave::kValueStores;
  constexpr int kThird = decltype(v_slots)::kLoads + decltype(factor_slots)::kLoads;

  Unroll<2>([&](int chunk) {
    q_slots.Fill(chunk, wave.Q(chunk));
    k_slots.Fill(chunk, wave.K(chunk));
    fill_narrow(chunk, chunk);
    fill_factors(chunk, chunk);
  });
  wave.LoadInitialState();
  EndPhase<0>();
  auto k_rows = wave.ReadKeyRows(k_slots[0]);
  auto q_rows = wave.ReadKeyRows(q_slots[0]);
  wave.PublishState();

  // On entry the chunk's state is published and its rows of k and q are in registers.
  gdn::ForEachChunk<2>(wave.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
    EndPhase<decltype(factor_slots)::kLoads + kFirst + kSecond +
             kThird>();  // This chunk's v has landed.
    wave.CollectState();
    const auto scales = wave.ReadScales(scale_slots[turn]);
    const auto v = wave.ReadValues(v_slots[turn]);
    PinOrder();
    q_slots.Fill(turn, wave.Q(chunk + 2));
    PinOrder();
    const auto k_columns = ReadKeyColumns(wave, k_slots[turn]);
    wave.Recall(k_rows);
    PinOrder();
    wave.PublishResiduals(v, scales);
    wave.Query(q_rows);

    EndPhase<kFirst + kSecond + kThird + kFirst>();  // So have its factors.
    const auto factors = wave.ReadFactors(factor_slots[turn]);
    wave.CollectResiduals();
    PinOrder();
    k_slots.Fill(turn, wave.K(chunk + 2));
    wave.ApplyScales(scales);
    PinOrder();
    wave.MultiplyResiduals(factors);
    wave.PublishUpdates(scales);
    PinOrder();
    wave.StoreOutput(chunk);

    EndPhase<Wave::kValueStores + kThird + kFirst + kSecond>();  // And the next chunk's q and k.
    wave.CollectUpdates();
    PinOrder();
    k_rows = wave.ReadKeyRows(k_slots[turn + 1]);
    fill_narrow(turn, chunk + 2);
    PinOrder();
    q_rows = wave.ReadKeyRows(q_slots[turn + 1]);
    wave.UpdateState(k_columns);
    PinOrder();
    wave.PublishState();
    PinOrder();
    fill_factors(turn, chunk + 2);
  });
  WaitVmem<0>();  // The look-ahead must drain before LDS passes to another workgroup.
  wave.StoreFinalState();
}

}  // namespace lockstep::gfx950
