// The gated delta net's scan on gfx1250. A chunk takes less time than a load's round trip, so
// several are on their way into a ring of LDS slots. Each of four waves has the tensor DMA unit
// copy its share of the wide tensors; lanes copy the narrow ones.
//
// A step is a chain: collect, multiply, round, publish, barrier. Other work sits where that chain
// waits for LDS, and between a barrier's signal and its wait.
#pragma once

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/scan_chunk.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/gdn_config.h"
#include "gfx1250/kernels/gdn_mma.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <TileLayout kLayout, int kLaneBytes = kChunkBytes>
using NarrowCopy = LaneCopy<CopyPlan{kLayout, gdn::kWaves* kWaveSize, kLaneBytes}>;

// One wave's share of the wide tensors: half the rows of each chunk of k or w.
class WideLoader {
  static constexpr TileLayout kHalf = {gdn::kChunk / 2, kGdnWideTile.row_bytes,
                                       kGdnWideTile.pad_bytes};
  static_assert(TensorRequests(kHalf.rows, kHalf.row_bytes) <= kMostRequestsPerCopy);

 public:
  LOCKSTEP_DEVICE WideLoader(const GlobalView& view, int tile, int half)
      : view_(view.From({half * kHalf.rows, 0})), in_slot_((2 * tile + half) * kHalf.Bytes()) {}

  LOCKSTEP_DEVICE void Fill(LdsAddress slot, int chunk) const {
    TensorCopy::Of<kHalf>().Issue(gdn::AtChunk(view_, chunk), slot + in_slot_);
  }

 private:
  GlobalView view_;
  int in_slot_;
};

template <int kSlice>
struct GdnRing {
  static constexpr int kSlots = kGdnScanSlots;
  static constexpr int kSlotBytes = GdnScanSlotBytes(kSlice);
  static constexpr TileLayout kValueTile = GdnValueTile(kSlice);
  static constexpr gdn::InterleavedPlan kValuePlan = {{kValueTile, gdn::kWaves* kWaveSize},
                                                      GdnMma::kLayout.run};
  using ValueCopy = PlannedLaneCopy<kValuePlan>;
  using ValueRows = gdn::InterleavedRows<kValuePlan>;
  static constexpr int kValuesInSlot = 2 * kGdnWideTile.Bytes();
  static constexpr int kGatesInSlot = kValuesInSlot + kValueTile.Bytes();
  static_assert(GdnScanLdsBytes(kSlice) <= kLdsBytes);

  LOCKSTEP_DEVICE LdsAddress Exchange() const { return first + kSlots * kSlotBytes; }
  LOCKSTEP_DEVICE LdsAddress After(LdsAddress slot) const {
    return slot == first + (kSlots - 1) * kSlotBytes ? first : slot + kSlotBytes;
  }

  // Waits for this wave's share of all but the latest kPending chunks.
  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    TensorCopy::Wait<kPending>();
    ValueCopy::template Wait<kPending>();  // The values are a chunk's last copy.
  }

  LdsAddress first = AllocateLds<GdnScanLdsBytes(kSlice)>();
};

LOCKSTEP_DEVICE gdn::LdsRows<kGdnWideTile> WideTile(LdsAddress slot, int tile) {
  return {slot + tile * kGdnWideTile.Bytes()};
}

LOCKSTEP_DEVICE void SignalStepBarrier() {
  WaitLds();
  SignalBarrier();
  SchedBarrier();
}

LOCKSTEP_DEVICE void WaitStepBarrier() {
  SchedBarrier();
  WaitBarrier();
}

LOCKSTEP_DEVICE void StepBarrier() {
  SignalStepBarrier();
  WaitStepBarrier();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  using Ring = GdnRing<kSlice>;
  using Wave = gdn::ScanWave<GdnMma, kSlice, kXcds>;
  using gdn::LdsRows;
  constexpr int kTiles = kSlice / gdn::kTile;
  // Two SIMDs share a port to LDS, and a wave that fills its queue can do nothing else. So the
  // state is read only so many tiles ahead of its use.
  constexpr int kAhead = Min(kTiles, 2);
  constexpr int kK = 0;
  constexpr int kW = 1;
  constexpr int kKeyGatesInSlot = Ring::kGatesInSlot + kGdnGateTile.Bytes();
  const Ring ring;
  Wave wave(params, ring.Exchange());
  const int role = wave.place().wave;
  const auto loader =
      role < 2 ? WideLoader(wave.K(0), kK, role % 2) : WideLoader(wave.W(0), kW, role % 2);
  const auto fill_narrow = [&](LdsAddress slot, int chunk) {
    if (wave.HasKeyGates()) [[unlikely]] {
      NarrowCopy<kGdnKeyGateTile, 4>().Issue(wave.Gk(chunk), slot + kKeyGatesInSlot);
    }
    NarrowCopy<kGdnGateTile, 4>().Issue(wave.G(chunk), slot + Ring::kGatesInSlot);
    typename Ring::ValueCopy().Issue(wave.U(chunk), slot + Ring::kValuesInSlot);
  };
  const auto fill = [&](LdsAddress slot, int chunk) __attribute__((always_inline, flatten)) {
    loader.Fill(slot, chunk);
    fill_narrow(slot, chunk);
  };

  // The state's loads would otherwise queue behind chunks that are not needed yet.
  fill(ring.first, 0);
  wave.LoadInitialState();
#pragma nounroll
  for (int chunk = 1; chunk < Ring::kSlots; ++chunk)
    fill(ring.first + chunk * Ring::kSlotBytes, chunk);
  Ring::template Wait<Ring::kSlots - 1>();
  Barrier();
  LdsAddress slot = ring.first;
  auto w = wave.ReadKeyRows(WideTile(slot, kW));
  auto gates = wave.ReadGates(LdsRows<kGdnGateTile>{slot + Ring::kGatesInSlot}, 0);
  const auto read_key_columns = [&]() __attribute__((flatten)) {
    return wave.ReadKeyColumns([&](int tile, int fragment) {
      const int first = GdnMma::KeyOrderOf(gdn::kKeyDim).per_fragment * role;
      return ReadKeyColumns<gdn::kKeyDim>(WideTile(slot, kK), wave.place(), first, tile, fragment);
    });
  };
  wave.PublishState();
  wave.StoreSnapshot(0);

  // On entry the chunk's state is published, its slot has landed, and w and g are in registers.
  //   chain  | by tiles: w S, publish updates | S += k^T updates, publish S                     |
  //   beside | decay S, read u and later k    | store v_new, read next w and g, refill the slot |
  gdn::ForEachChunk<1>(wave.Chunks(), [&](int chunk, int) __attribute__((flatten)) {
    SignalStepBarrier();
    wave.ApplyGates(gates);
    WaitStepBarrier();
    Unroll<kAhead>([&](int tile) { wave.CollectState(tile); });
    const auto u = wave.ReadValues(typename Ring::ValueRows{slot + Ring::kValuesInSlot});
    SchedBarrier();
    wave.MultiplyWS(w, 0);
    typename Wave::KeyColumns k;
    Unroll<kTiles>([&](int tile) __attribute__((flatten)) {
      if (tile + kAhead < kTiles) wave.CollectState(tile + kAhead);
      if (tile == kTiles - kAhead) k = read_key_columns();
      SchedBarrier();
      if (tile + 1 < kTiles) wave.MultiplyWS(w, tile + 1);
      wave.PublishUpdates(u, tile);
      SchedBarrier();
    });
    if (wave.HasKeyGates()) [[unlikely]] {
      wave.ApplyKeyGates(wave.ReadKeyGates(LdsRows<kGdnKeyGateTile>{slot + kKeyGatesInSlot}));
    }
    Ring::template Wait<Ring::kSlots - 2>();
    SignalStepBarrier();  // This slot has been read, and the next has landed.

    wave.StoreNewValues(chunk);
    const LdsAddress next = ring.After(slot);
    WaitStepBarrier();
    wave.CollectUpdates();
    w = wave.ReadKeyRows(WideTile(next, kW));
    SchedBarrier();
    fill(slot, chunk + Ring::kSlots);
    SchedBarrier();
    wave.UpdateState(k);
    wave.PublishState();
    gates = wave.ReadGates(LdsRows<kGdnGateTile>{next + Ring::kGatesInSlot}, chunk + 1);
    SchedBarrier();
    wave.StoreSnapshot(chunk + 1);
    slot = next;
  });
  wave.Finish(StepBarrier);
  Ring::template Wait<0>();  // The look-ahead must drain before LDS passes to another workgroup.
}

}  // namespace lockstep::gfx1250
