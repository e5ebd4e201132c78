// The gated delta net's scan on gfx942. LDS holds one chunk of the two wide tensors, each
// written in one step and read in another. Registers are the queue behind it, and the narrow
// tensors never leave them. Four waves, one per SIMD, all copy and all multiply.
//
// A step is a chain: collect, multiply, round, publish, barrier. Other work sits where that chain
// waits for LDS.
#pragma once

#include <cstdint>

#include "common/device/builtins.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/scan_chunk.h"
#include "gfx942/async_copy.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/gdn_config.h"
#include "gfx942/kernels/gdn_mma.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

using GdnKeyCopy = StagedCopy<CopyPlan{kGdnKeyTile, gdn::kWaves* kWaveSize}>;
using GdnKeyRows = gdn::LdsRows<kGdnKeyTile>;

// The chip has no transposing read. A lane reads its two channels of each of its tokens, and later
// sorts them by channel.
class KeyColumnReader {
 public:
  LOCKSTEP_DEVICE KeyColumnReader(const gdn::LdsRows<kGdnKeyTile>& k,
                                  const gdn::Place<GdnMma::kLayout>& place) {
    Unroll<kTokens>([&](int i) {
      pairs_[i] = k.Read<4>({place.FirstRow(), 2 * gdn::kDepth * place.wave + 4 * place.index},
                            {i / 4 * gdn::kTile + i % 4, 0})[0];
    });
  }

  template <typename KeyColumns>
  LOCKSTEP_DEVICE KeyColumns Sorted() const {
    KeyColumns columns;
    Unroll<kTokens / 2>([&](int i) {
      const uint32_t first = pairs_[2 * i];
      const uint32_t second = pairs_[2 * i + 1];
      columns.fragments[0][i / 4][i % 4] = PickBytes(first, second, GdnMma::kLowHalves);
      columns.fragments[1][i / 4][i % 4] = PickBytes(first, second, GdnMma::kHighHalves);
    });
    return columns;
  }

 private:
  static constexpr int kTokens = gdn::kChunk / GdnMma::kLayout.Groups();
  uint32_t pairs_[kTokens];
};

LOCKSTEP_DEVICE void StepBarrier() {
  LdsBarrier();
  SchedBarrier();
}

template <int kSlice>
LOCKSTEP_DEVICE void GdnScanWorkgroup(const gdn::ScanParams& params) {
  using Wave = gdn::ScanWave<GdnMma, kSlice, kXcds>;
  using gdn::GlobalRows;
  // Chunks in registers. Wide slices have no room for two, but last longer than a load's round
  // trip.
  constexpr int kDepth = kSlice <= 32 ? 2 : 1;
  const LdsAddress lds = AllocateLds<GdnScanLdsBytes(kSlice)>();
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

}  // namespace lockstep::gfx942
