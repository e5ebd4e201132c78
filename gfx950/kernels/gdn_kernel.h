// How gfx950 feeds the gated delta net's chunks to the waves that multiply. Every tensor streams
// straight into a ring of LDS slots. A chunk has one barrier, at which its slot has landed and the
// slot before it has been read.
#pragma once

#include "common/device/builtins.h"
#include "common/device/gfx9.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/along_chunks.h"
#include "common/ops/gdn/kernel/records.h"
#include "common/ops/gdn/kernel/slot_reader.h"
#include "gfx950/kernels/chip.h"
#include "gfx950/kernels/gdn_config.h"
#include "gfx950/kernels/gdn_mma.h"
#include "gfx950/kernels/isa.h"

namespace lockstep::gfx950 {

template <GdnConfig kConfig>
using GdnReader = gdn::SlotReader<GdnMma, GdnSlot(kConfig), GdnKeyPanel(Min(kConfig.key_dim, 128)),
                                  GdnValueRows(kConfig)>;

template <GdnConfig kConfig>
class GdnFeed : public GdnReader<kConfig> {
 public:
  using GdnReader<kConfig>::kPanel;
  static constexpr int kReadAhead = kConfig.key_dim * kConfig.tiles < 256 ? 6 : 4;
  static constexpr bool kBringsValues = GdnBringsValues(kConfig);

  LOCKSTEP_DEVICE explicit GdnFeed(const gdn::Place<GdnMma::kLayout>& place)
      : GdnReader<kConfig>(place) {}

  LOCKSTEP_DEVICE void Produce(const gdn::ChunkViews& views) const {
    // The fewest loads that a wave issues for a chunk.
    constexpr int kLoads = kSides * (kPanels * kKeyPlan.FullPieces() + kFactorPlan.FullPieces()) +
                           (kBringsValues ? kValuePlan.FullPieces() : 0) + kScalePlan.FullPieces();
    LdsAddress slot = lds_;
#pragma nounroll
    for (int chunk = 1 - kSlots; chunk < views.Chunks(); ++chunk) {
      if (chunk >= 0) {
        WaitVmem<(kSlots - 2) * kLoads>();
        Barrier();
      }
      Fill(views, chunk + kSlots - 1, slot);
      slot = After(slot);
    }
    WaitVmem<0>();  // The look-ahead must drain before LDS passes to another workgroup.
  }

  LOCKSTEP_DEVICE void StartChunk(int /*chunk*/) {
    this->slot_ = next_;
    next_ = After(next_);
    LdsBarrier();
  }

  LOCKSTEP_DEVICE GdnMma::Operand KeyColumns(int panel, int key_tile, int fragment) const {
    return ReadKeyColumns(this->Panel(0, panel), this->place_, 0, key_tile, fragment);
  }

 private:
  static constexpr gdn::SlotLayout kSlot = GdnSlot(kConfig);
  static constexpr int kSlots = GdnSlots(kConfig);
  static constexpr int kPanels = kConfig.key_dim / kPanel;
  static constexpr int kSides = kConfig.HasOutputs() ? 2 : 1;
  static constexpr CopyPlan kKeyPlan = {GdnKeyPanel(kPanel), kGdnProducerThreads};
  static constexpr CopyPlan kValuePlan = {GdnValueRows(kConfig), kGdnProducerThreads};
  static constexpr auto kFactorPlan = gdn::FactorPlan::For(kGdnProducerThreads);
  static constexpr auto kScalePlan = gdn::ScalePlan::For(kGdnProducerThreads);
  static_assert(kSlots >= 2, "Overlap needs one slot to read and one to fill.");

  template <auto kPlan>
  using Copy = gfx9::DirectCopy<kPlan, LoadToLds<kPlan.lane_bytes>>;

  static LOCKSTEP_DEVICE void Fill(const gdn::ChunkViews& views, int chunk, LdsAddress slot) {
    Unroll<kPanels>([&](int panel) {
      const LdsAddress keys = slot + panel * kKeyPlan.layout.Bytes();
      Copy<kKeyPlan>().Issue(views.K(chunk, panel * kPanel, kPanel), keys);
      if (kSides == 1) return;
      Copy<kKeyPlan>().Issue(views.Q(chunk, panel * kPanel, kPanel), keys + kSlot.queries);
    });
    if (kBringsValues) Copy<kValuePlan>().Issue(views.V(chunk), slot + kSlot.values);
    Unroll<kSides>([&](int side) {
      Copy<kFactorPlan>().Issue(views.Triangle(chunk, gdn::Factor(side)),
                                slot + kSlot.factors + side * gdn::FactorPlan::kBytes);
    });
    Copy<kScalePlan>().Issue(views.Scales(chunk), slot + kSlot.scales);
  }

  LOCKSTEP_DEVICE LdsAddress After(LdsAddress slot) const {
    return slot == lds_ + (kSlots - 1) * kSlot.bytes ? lds_ : slot + kSlot.bytes;
  }

  LdsAddress lds_ = AllocateLds<GdnLdsBytes(kConfig)>();
  LdsAddress next_ = lds_;
};

}  // namespace lockstep::gfx950
