// How gfx1250 feeds the gated delta net's chunks to the waves that multiply. A chunk takes about as
// long as a load's round trip, so two are on their way into a ring of LDS slots. Lanes copy them,
// since the producers together may not have two chunks of tensor DMA in flight.
//
// A chunk has one barrier, at which its slot has landed. Every wave reads all of a slot, which one
// port of LDS is too slow for. So two of the waves stay a barrier behind, in another segment.
#pragma once

#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/along_chunks.h"
#include "common/ops/gdn/kernel/records.h"
#include "common/ops/gdn/kernel/slot_reader.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/kernels/chip.h"
#include "gfx1250/kernels/gdn_config.h"
#include "gfx1250/kernels/gdn_mma.h"
#include "gfx1250/kernels/isa.h"

namespace lockstep::gfx1250 {

template <GdnConfig kConfig>
using GdnReader = gdn::SlotReader<GdnMma, GdnSlot(kConfig), GdnKeyPanel(GdnPanel(kConfig)),
                                  GdnValueRows(kConfig)>;

template <GdnConfig kConfig>
class GdnFeed : public GdnReader<kConfig> {
 public:
  using GdnReader<kConfig>::kPanel;
  static constexpr int kReadAhead = kConfig.tiles == 1 ? 6 : 4;
  static constexpr bool kBringsValues = true;

  LOCKSTEP_DEVICE explicit GdnFeed(const gdn::Place<GdnMma::kLayout>& place)
      : GdnReader<kConfig>(place) {}

  LOCKSTEP_DEVICE void Produce(const gdn::ChunkViews& views) const {
    constexpr int kAhead = 2;
    // The fewest copies that a wave issues for a chunk.
    constexpr int kCopies = kSides * (kPanels * kKeyPlan.FullPieces() + kFactorPlan.FullPieces()) +
                            kValuePlan.FullPieces() + kScalePlan.FullPieces();
    LdsAddress slot = lds_;
#pragma nounroll
    for (int chunk = -kAhead; chunk < views.Chunks(); ++chunk) {
      if (chunk == views.Chunks() - 1) {
        WaitAsync<0>();
      } else if (chunk >= 0) {
        WaitAsync<(kAhead - 1) * kCopies>();
      }
      if (chunk >= 0) Barrier();
      if (chunk + kAhead < views.Chunks()) Fill(views, chunk + kAhead, slot);
      slot = After(slot);
    }
  }

  // The waves that lag have their last barrier to themselves, since those that end leave it.
  LOCKSTEP_DEVICE void StartChunk(int chunk) {
    this->slot_ = next_;
    next_ = After(next_);
    if (GdnStaggersWaves(kConfig) && chunk == 0 && this->place_.wave >= gdn::kWaves / 2) Barrier();
    LdsBarrier();
  }

  LOCKSTEP_DEVICE GdnMma::Operand KeyColumns(int panel, int key_tile, int fragment) const {
    return ReadKeyColumns<kPanel>(this->Panel(0, panel), this->place_, 0, key_tile, fragment);
  }

 private:
  static constexpr gdn::SlotLayout kSlot = GdnSlot(kConfig);
  static constexpr int kPanels = kConfig.key_dim / kPanel;
  static constexpr int kSides = kConfig.HasOutputs() ? 2 : 1;
  static constexpr int kThreads = gdn::kWaves * kWaveSize;
  static constexpr CopyPlan kKeyPlan = {GdnKeyPanel(kPanel), kThreads};
  static constexpr CopyPlan kValuePlan = {GdnValueRows(kConfig), kThreads};
  static constexpr auto kFactorPlan = gdn::FactorPlan::For(kThreads);
  static constexpr auto kScalePlan = gdn::ScalePlan::For(kThreads);
  static_assert(GdnLdsBytes(kConfig) <= kLdsBytes);

  // A tile that lies within its view spares each lane the choice of a source.
  template <auto kPlan>
  static LOCKSTEP_DEVICE void Copy(bool is_inside, const GlobalView& view, LdsAddress tile) {
    if (!is_inside) {
      PlannedLaneCopy<kPlan>().Issue(view, tile);
      return;
    }
    Unroll<kPlan.Pieces()>([&](int piece) {
      if (!kPlan.IsActive(Uniform(ThreadId()), piece)) return;
      const Coord at = kPlan.Source(ThreadId(), piece);
      const unsigned offset = at.row * static_cast<int>(view.stride) + at.byte;
      AsyncLoadToLds<kPlan.lane_bytes>(view.origin + offset,
                                       tile + kPlan.Destination(ThreadId(), piece));
    });
  }

  static LOCKSTEP_DEVICE void Fill(const gdn::ChunkViews& views, int chunk, LdsAddress slot) {
    const GlobalView v = views.V(chunk);
    const bool is_whole = v.rows >= gdn::kChunk;
    Unroll<kPanels>([&](int panel) {
      const LdsAddress keys = slot + panel * kKeyPlan.layout.Bytes();
      Copy<kKeyPlan>(is_whole, views.K(chunk, panel * kPanel, kPanel), keys);
      if (kSides == 1) return;
      Copy<kKeyPlan>(is_whole, views.Q(chunk, panel * kPanel, kPanel), keys + kSlot.queries);
    });
    Copy<kValuePlan>(is_whole && v.row_bytes == kValuePlan.layout.row_bytes, v,
                     slot + kSlot.values);
    Unroll<kSides>([&](int side) {
      Copy<kFactorPlan>(is_whole, views.Triangle(chunk, gdn::Factor(side)),
                        slot + kSlot.factors + side * gdn::FactorPlan::kBytes);
    });
    Copy<kScalePlan>(is_whole, views.Scales(chunk), slot + kSlot.scales);
  }

  LOCKSTEP_DEVICE LdsAddress After(LdsAddress slot) const {
    constexpr int kPitch = GdnSlotPitch(kConfig);
    return slot == lds_ + (GdnSlots(kConfig) - 1) * kPitch ? lds_ : slot + kPitch;
  }

  LdsAddress lds_ = AllocateLds<GdnLdsBytes(kConfig)>();
  LdsAddress next_ = lds_;
};

}  // namespace lockstep::gfx1250
