// The gated delta net's scan on gfx950. Every tensor streams straight into two slots of LDS.
// A slot is read in one step and refilled in the next, so each step starts some loads and each load
// has well over a chunk's time to land.
//
// A step is a chain: collect, multiply, round, publish, barrier. A wave issues one instruction in
// four cycles, so each SIMD has a producer wave that takes all the copies out of that chain.
#pragma once

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/scan_chunk.h"
#include "gfx950/async_copy.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/gdn_config.h"
#include "gfx950/kernels/gdn_mma.h"
#include "gfx950/kernels/isa.h"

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

  LOCKSTEP_DEVICE Rows operator[](int parity) const {
    return {first_ + parity % 2 * kPlan.layout.Bytes()};
  }
  LOCKSTEP_DEVICE void Fill(int parity, const GlobalView& view) const {
    copy_.Issue(view, (*this)[parity].tile);
  }

 private:
  gfx9::DirectCopy<kPlan, LoadToLds<kPlan.lane_bytes>> copy_;
  LdsAddress first_;
};

template <TileLayout kLayout, int kLaneBytes = kChunkBytes>
using SlotPair =
    PlannedSlots<CopyPlan{kLayout, kGdnProducerThreads, kLaneBytes}, gdn::LdsRows<kLayout>>;

template <int kSlice>
inline constexpr gdn::InterleavedPlan kGdnValuePlan = {{GdnValueTile(kSlice), kGdnProducerThreads},
                                                       GdnMma::kLayout.run};

template <int kSlice>
using ValueSlots = PlannedSlots<kGdnValuePlan<kSlice>, gdn::InterleavedRows<kGdnValuePlan<kSlice>>>;

// Each step starts at a barrier. By then the consumers have done their LDS accesses, and all but
// the latest kPending copies of each producer have landed.
LOCKSTEP_DEVICE void StepBarrier() {
  LdsBarrier();
  SchedBarrier();
}

template <int kPending>
LOCKSTEP_DEVICE void StepBarrierAfterCopies() {
  WaitVmem<kPending>();
  Barrier();
}

LOCKSTEP_DEVICE bool IsProducer() { return Uniform(ThreadId()) < kGdnProducerThreads; }

// The steps of a chunk:
//   consumers | w S, publish updates | S += k^T updates, publish S |
//   producers | refill w             | refill u, the gates and k   |
template <int kSlice>
class GdnScanLoop {
 public:
  LOCKSTEP_DEVICE GdnScanLoop(const gdn::ScanParams& params, LdsAddress unused)
      : k_(unused), w_(unused), u_(unused), g_(unused), gk_(unused), wave_(params, unused) {}

  LOCKSTEP_DEVICE void Produce() const {
    // The fewest loads that a wave issues for a chunk.
    constexpr int kLoads = 2 * decltype(k_)::kLoads + decltype(u_)::kLoads;
    Unroll<2>([&](int chunk) {
      w_.Fill(chunk, wave_.W(chunk));
      FillAllButW(chunk, chunk);
    });
    StepBarrierAfterCopies<0>();
    gdn::ForEachChunk<2>(wave_.Chunks(), [&](int chunk, int parity) __attribute__((flatten)) {
      StepBarrierAfterCopies<kLoads>();  // This chunk has landed.
      w_.Fill(parity, wave_.W(chunk + 2));
      StepBarrierAfterCopies<kLoads>();  // So has the next one's w.
      FillAllButW(parity, chunk + 2);
    });
    WaitVmem<0>();  // The look-ahead must drain before LDS passes to another workgroup.
  }

  LOCKSTEP_DEVICE void Consume() {
    wave_.LoadInitialState();
    StepBarrier();
    auto w = wave_.ReadKeyRows(w_[0]);
    wave_.PublishState();
    wave_.StoreSnapshot(0);

    // On entry the chunk's state is published and its w is in registers.
    gdn::ForEachChunk<2>(wave_.Chunks(), [&](int chunk, int parity) __attribute__((flatten)) {
      StepBarrier();
      const auto gates = wave_.ReadGates(g_[parity], chunk);
      wave_.CollectState();
      const auto u = wave_.ReadValues(u_[parity]);
      const auto k = wave_.ReadKeyColumns([&](int tile, int fragment) {
        return ReadKeyColumns(k_[parity], wave_.place(), gdn::kDepth * wave_.place().wave, tile,
                              fragment);
      });
      SchedBarrier();
      wave_.MultiplyWS(w);
      wave_.ApplyGates(gates);
      SchedBarrier();
      wave_.PublishUpdates(u);
      SchedBarrier();
      wave_.StoreNewValues(chunk);
      if (wave_.HasKeyGates()) wave_.ApplyKeyGates(wave_.ReadKeyGates(gk_[parity]));

      StepBarrier();
      wave_.CollectUpdates();
      w = wave_.ReadKeyRows(w_[parity + 1]);
      SchedBarrier();
      wave_.UpdateState(k);
      wave_.PublishState();
      SchedBarrier();
      wave_.StoreSnapshot(chunk + 1);
    });
    wave_.Finish(StepBarrier);
  }

 private:
  LOCKSTEP_DEVICE void FillAllButW(int parity, int chunk) const {
    u_.Fill(parity, wave_.U(chunk));
    g_.Fill(parity, wave_.G(chunk));
    if (wave_.HasKeyGates()) gk_.Fill(parity, wave_.Gk(chunk));
    k_.Fill(parity, wave_.K(chunk));
  }

  SlotPair<kGdnKeyTile> k_;
  SlotPair<kGdnKeyTile> w_;
  ValueSlots<kSlice> u_;
  SlotPair<kGdnGateTile, 4> g_;
  SlotPair<kGdnKeyGateTile, 4> gk_;
  gdn::ScanWave<GdnMma, kSlice, kXcds> wave_;
};

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  static_assert(GdnScanLdsBytes(kSlice) <= kLdsBytes);
  GdnScanLoop<kSlice> loop(params, AllocateLds<GdnScanLdsBytes(kSlice)>());
  if (IsProducer()) {
    loop.Produce();
  } else {
    loop.Consume();
  }
}

}  // namespace lockstep::gfx950
