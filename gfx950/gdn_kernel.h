// The gated delta net's walks on gfx950. Every tensor streams straight into two slots of LDS. A
// slot is read in one phase and refilled in the next, so each phase starts some loads and each load
// has well over a chunk's time to land.
//
// A phase is a chain: collect, multiply, round, publish, barrier. A wave issues one instruction in
// four cycles, so each SIMD has a second wave that takes all the copies out of that chain.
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
using SlotPair = PlannedSlots<CopyPlan{kLayout, kGdnCopiers, kLaneBytes}, gdn::LdsRows<kLayout>>;

template <int kSlice>
inline constexpr gdn::InterleavedPlan kGdnValuePlan = {{GdnValueTile(kSlice), kGdnCopiers},
                                                       GdnMatrix::kLayout.run};

template <int kSlice>
using ValueSlots = PlannedSlots<kGdnValuePlan<kSlice>, gdn::InterleavedRows<kGdnValuePlan<kSlice>>>;

// The two kinds of wave meet at the start of each phase. By then the multiplying ones have done
// their LDS accesses, and all but the latest kPending copies of each copying one have landed.
LOCKSTEP_DEVICE void StartPhase() {
  WaitLds();
  Barrier();
  gdn::PinOrder();
}

template <int kPending>
LOCKSTEP_DEVICE void StartPhaseAfterCopies() {
  WaitVmem<kPending>();
  Barrier();
}

LOCKSTEP_DEVICE bool IsCopier() { return Uniform(ThreadId()) < kGdnCopiers; }

template <int kSlice>
class GdnScanWalk {
 public:
  LOCKSTEP_DEVICE GdnScanWalk(const gdn::ScanParams& params, LdsAddress unused)
      : k_(unused), w_(unused), u_(unused), g_(unused), gk_(unused), wave_(params, unused) {}

  LOCKSTEP_DEVICE void Copy() const {
    // The fewest loads that a wave issues for a chunk.
    constexpr int kLoads = 2 * decltype(k_)::kLoads + decltype(u_)::kLoads;
    Unroll<2>([&](int chunk) {
      w_.Fill(chunk, wave_.W(chunk));
      FillAllButW(chunk, chunk);
    });
    StartPhaseAfterCopies<0>();
    gdn::ForEachChunk<2>(wave_.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
      StartPhaseAfterCopies<kLoads>();  // This chunk has landed.
      w_.Fill(turn, wave_.W(chunk + 2));
      StartPhaseAfterCopies<kLoads>();  // So has the next one's w.
      FillAllButW(turn, chunk + 2);
    });
    WaitVmem<0>();  // The look-ahead must drain before LDS passes to another workgroup.
  }

  LOCKSTEP_DEVICE void Multiply() {
    using gdn::PinOrder;
    wave_.LoadInitialState();
    StartPhase();
    auto w = wave_.ReadKeyRows(w_[0]);
    wave_.PublishState();
    wave_.StoreSnapshot(0);

    // On entry the chunk's state is published and its w is in registers.
    gdn::ForEachChunk<2>(wave_.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
      StartPhase();
      const auto gates = wave_.ReadGates(g_[turn], chunk);
      wave_.CollectState();
      const auto u = wave_.ReadValues(u_[turn]);
      const auto k = ReadKeyColumns(wave_, k_[turn]);
      PinOrder();
      wave_.Recall(w);
      wave_.ApplyGates(gates);
      PinOrder();
      wave_.PublishUpdates(u);
      PinOrder();
      wave_.StoreNewValues(chunk);
      if (wave_.HasKeyGates()) wave_.ApplyKeyGates(wave_.ReadKeyGates(gk_[turn]));

      StartPhase();
      wave_.CollectUpdates();
      w = wave_.ReadKeyRows(w_[turn + 1]);
      PinOrder();
      wave_.UpdateState(k);
      wave_.PublishState();
      PinOrder();
      wave_.StoreSnapshot(chunk + 1);
    });
    wave_.StoreFinalState();
  }

 private:
  LOCKSTEP_DEVICE void FillAllButW(int turn, int chunk) const {
    u_.Fill(turn, wave_.U(chunk));
    g_.Fill(turn, wave_.G(chunk));
    if (wave_.HasKeyGates()) gk_.Fill(turn, wave_.Gk(chunk));
    k_.Fill(turn, wave_.K(chunk));
  }

  SlotPair<kGdnKeyTile> k_;
  SlotPair<kGdnKeyTile> w_;
  ValueSlots<kSlice> u_;
  SlotPair<kGdnGateTile, 4> g_;
  SlotPair<kGdnKeyGateTile, 4> gk_;
  gdn::ScanWave<GdnMatrix, kSlice> wave_;
};

template <int kSlice>
class GdnFusedWalk {
 public:
  LOCKSTEP_DEVICE GdnFusedWalk(const gdn::FusedParams& params, LdsAddress unused)
      : k_(unused),
        q_(unused),
        factors_(unused),
        v_(unused),
        scales_(unused),
        wave_(params, unused) {}

  LOCKSTEP_DEVICE void Copy() const {
    // The fewest loads that a wave issues for one tensor, and for a chunk.
    constexpr int kKeys = decltype(k_)::kLoads;
    constexpr int kFactors = decltype(factors_)::kLoads;
    constexpr int kValues = decltype(v_)::kLoads;
    constexpr int kLoads = 2 * kKeys + kValues + kFactors;
    Unroll<2>([&](int chunk) {
      q_.Fill(chunk, wave_.Q(chunk));
      k_.Fill(chunk, wave_.K(chunk));
      FillTheRest(chunk, chunk);
    });
    StartPhaseAfterCopies<0>();
    gdn::ForEachChunk<2>(wave_.Chunks(), [&](int chunk, int turn) __attribute__((flatten)) {
      StartPhaseAfterCopies<kFactors + kLoads>();  // This chunk's v has landed.
      q_.Fill(turn, wave_.Q(chunk + 2));
      StartPhaseAfterCopies<kLoads + kKeys>();  // So have its factors.
      k_.Fill(turn, wave_.K(chunk + 2));
      if (wave_.IsRefined(scales_[turn])) {
        Unroll<decltype(wave_)::kMeetingsToRefine>([](int) { Barrier(); });
      }
      StartPhaseAfterCopies<kLoads>();  // And the next chunk's q and k.
      FillTheRest(turn, chunk + 2);
    });
    WaitVmem<0>();  // The look-ahead must drain before LDS passes to another workgroup.
  }

  LOCKSTEP_DEVICE void Multiply() {
    using gdn::PinOrder;
    wave_.LoadInitialState();
    StartPhase();
    auto k_rows = wave_.ReadKeyRows(k_[0]);
    auto q_rows = wave_.ReadKeyRows(q_[0]);
    wave_.PublishState();

    // The widest slice has no registers for the addresses of both slots.
    constexpr int kPeriod = kSlice < 64 ? 2 : 1;
    // On entry the chunk's state is published and its rows of k and q are in registers.
    gdn::ForEachChunk<kPeriod>(wave_.Chunks(), [&](int chunk, int step) __attribute__((flatten)) {
      const int turn = kPeriod == 2 ? step : chunk & 1;
      StartPhase();
      wave_.CollectState();
      const auto scales = wave_.ReadScales(scales_[turn]);
      const auto v = wave_.ReadValues(v_[turn]);
      PinOrder();
      const auto k_columns = ReadKeyColumns(wave_, k_[turn]);
      wave_.Recall(k_rows);
      PinOrder();
      wave_.PublishResiduals(v, scales);
      wave_.Query(q_rows);

      StartPhase();
      const auto factors = wave_.ReadFactors(factors_[turn]);
      wave_.CollectResiduals();
      PinOrder();
      wave_.ApplyScales(scales);
      PinOrder();
      wave_.MultiplyResiduals(factors);
      wave_.PublishUpdates(scales);
      PinOrder();
      wave_.Mend(chunk, scales, [&] { return k_columns; }, StartPhase);
      wave_.StoreOutput(chunk);

      StartPhase();
      wave_.CollectUpdates();
      PinOrder();
      k_rows = wave_.ReadKeyRows(k_[turn + 1]);
      PinOrder();
      wave_.UpdateState(k_columns);
      q_rows = wave_.ReadKeyRows(q_[turn + 1]);
      PinOrder();
      wave_.PublishState();
    });
    wave_.StoreFinalState();
  }

 private:
  LOCKSTEP_DEVICE void FillTheRest(int turn, int chunk) const {
    v_.Fill(turn, wave_.V(chunk));
    scales_.Fill(turn, wave_.ScaleRows(chunk));
    factors_.Fill(turn, wave_.FactorRows(chunk, false), wave_.FactorRows(chunk, true));
  }

  SlotPair<kGdnKeyTile> k_;
  SlotPair<kGdnKeyTile> q_;
  SlotPair<kGdnFactorTile> factors_;
  ValueSlots<kSlice> v_;
  SlotPair<kGdnScaleTile> scales_;
  gdn::FusedWave<GdnMatrix, kSlice> wave_;
};

template <typename Walk, int kBytes, typename Params>
LOCKSTEP_DEVICE void RunWalk(const Params& params) {
  static_assert(kBytes <= kLdsBytes);
  Walk walk(params, AllocateLds<kBytes>());
  if (IsCopier()) {
    walk.Copy();
  } else {
    walk.Multiply();
  }
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  RunWalk<GdnScanWalk<kSlice>, GdnLdsBytes(gdn::Walk::kScan, kSlice)>(params);
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnFusedWorkgroup(const gdn::FusedParams& params) {
  RunWalk<GdnFusedWalk<kSlice>, GdnLdsBytes(gdn::Walk::kFused, kSlice)>(params);
}

}  // namespace lockstep::gfx950
