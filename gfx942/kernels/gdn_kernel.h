// How gfx942 feeds the gated delta net's chunks to the waves that multiply. LDS has room for only
// one chunk, so it takes two steps, and the producers write the next step while this one is read:
//
//   consumers | k S and q S                         | T and P, S += k^T updates |
//   producers | write k by columns, and the factors | write the next k and q    |
//
// Their registers are the queue behind LDS, two chunks deep. They also transpose k, since the chip
// has no transposing read. v does not fit, so each consumer loads its own.
#pragma once

#include <cstdint>

#include "common/device/buffer.h"
#include "common/device/builtins.h"
#include "common/device/global_view.h"
#include "common/device/layout.h"
#include "common/ops/gdn/config.h"
#include "common/ops/gdn/kernel/along_chunks.h"
#include "common/ops/gdn/kernel/columns.h"
#include "common/ops/gdn/kernel/memory.h"
#include "common/ops/gdn/kernel/records.h"
#include "gfx942/kernels/chip.h"
#include "gfx942/kernels/gdn_config.h"
#include "gfx942/kernels/gdn_mma.h"
#include "gfx942/kernels/isa.h"

namespace lockstep::gfx942 {

template <GdnConfig kConfig>
class GdnFeed {
  using Operand = GdnMma::Operand;

 public:
  static constexpr int kPanel = GdnPanel(kConfig);
  static constexpr int kReadAhead = 4;
  static constexpr bool kBringsValues = false;
  static constexpr bool kHasSteps = true;

  LOCKSTEP_DEVICE explicit GdnFeed(const gdn::Place<GdnMma::kLayout>& place) : place_(place) {}

  LOCKSTEP_DEVICE void Produce(const gdn::ChunkViews& views) const {
    Queued queue[2];
    const auto fetch_queries = [&](Queued& into, int chunk, int panel) {
      if (kHasOutputs) into.q[panel].Fetch(views.Q(chunk, panel * kPanel, kPanel));
      if (panel > 0) return;
      into.scales.Fetch(views.Scales(chunk));
    };
    const auto fetch_keys = [&](Queued& into, int chunk, int panel) {
      into.k[panel].Fetch(views.K(chunk, panel * kPanel, kPanel));
      if (panel > 0) return;
      Unroll<kSides>(
          [&](int side) { into.factors[side].Fetch(views.Triangle(chunk, gdn::Factor(side))); });
    };
    Unroll<2 * kPanels>([&](int i) {
      fetch_queries(queue[i / kPanels], i / kPanels, i % kPanels);
      fetch_keys(queue[i / kPanels], i / kPanels, i % kPanels);
    });
    gdn::ForEachChunk<2>(views.Chunks(), [&](int chunk, int parity) __attribute__((flatten)) {
      Queued& now = queue[parity];
      Unroll<kPanels>([&](int panel) {
        now.k[panel].CommitRows(lds_ + RowsAt(panel));
        if (kHasOutputs) now.q[panel].CommitRows(lds_ + RowsAt(panel) + kRowPanel.Bytes());
        if (panel == 0) {
          now.scales.Commit([&](int offset, Words<4> piece) {
            WriteLds(ScalesAt(parity) + offset + 4 * ThreadId(), piece);
          });
        }
        LdsBarrier();
        fetch_queries(now, chunk + 2, panel);
      });
      Unroll<kPanels>([&](int panel) {
        now.k[panel].CommitColumns(lds_ + ColumnsAt(panel));
        if (panel == 0)
          Unroll<kSides>(
              [&](int side) { CommitTriangle(now.factors[side], lds_ + FactorAt(side)); });
        LdsBarrier();
        fetch_keys(now, chunk + 2, panel);
      });
    });
  }

  LOCKSTEP_DEVICE void StartChunk(int chunk) {
    scales_ = ScalesAt(chunk & 1);
    ForgetAddresses();
    StartStep();
  }
  static LOCKSTEP_DEVICE void StartStep() { LdsBarrier(); }
  // Or each read's address would take a register throughout the loop.
  LOCKSTEP_DEVICE void ForgetAddresses() { lds_ = Pinned(lds_); }

  LOCKSTEP_DEVICE Operand KeyRows(int panel, int token_tile, int fragment) const {
    return gdn::ReadKeyFragment<GdnMma, kPanel>(Rows{lds_, RowsAt(panel)}, place_, token_tile,
                                                fragment);
  }
  LOCKSTEP_DEVICE Operand QueryRows(int panel, int token_tile, int fragment) const {
    return gdn::ReadKeyFragment<GdnMma, kPanel>(Rows{lds_, RowsAt(panel) + kRowPanel.Bytes()},
                                                place_, token_tile, fragment);
  }
  LOCKSTEP_DEVICE Operand KeyColumns(int panel, int key_tile, int fragment) const {
    const int like = key_tile & 2;  // The first tile with the same swizzle.
    const LdsAddress first =
        Opaque(lds_ + place_.group * kRunPlaneBytes + InRunPlane(like, place_.index));
    Operand operand;
    Unroll<2>([&](int half) {
      SetPart(
          operand, half,
          ReadLds<8>(first + (ColumnsAt(panel) + (2 * fragment + half) * kGroups * kRunPlaneBytes +
                              2 * kRun * gdn::kTile * (key_tile - like))));
    });
    return operand;
  }
  LOCKSTEP_DEVICE Words<8> FactorTile(gdn::Factor factor, int row, int column) const {
    return ReadLds<8>(
        Opaque(lds_ + 8 * place_.lane) +
        (FactorAt(factor) + gdn::kFactorTileBytes * gdn::FactorPlan::TileNumber(row, column)));
  }
  LOCKSTEP_DEVICE LdsAddress Scales() const { return scales_; }

 private:
  static constexpr bool kHasOutputs = kConfig.HasOutputs();
  static constexpr int kSides = kHasOutputs ? 2 : 1;
  static constexpr int kPanels = kConfig.key_dim / kPanel;
  static constexpr int kThreads = gdn::kWaves * kWaveSize;
  static constexpr int kRun = GdnMma::kLayout.run;
  static constexpr int kGroups = GdnMma::kLayout.Groups();
  static constexpr TileLayout kRowPanel = GdnRowPanel(kConfig);
  static_assert(GdnLdsBytes(kConfig) <= kLdsBytes);
  using Rows = gdn::SlotRows<kRowPanel>;

  // By columns, each run of tokens has a plane, with 8 bytes for each channel in the order of the
  // state's tiles. Alternate fragments swap pairs of channels, which spares the writes a conflict.
  static constexpr int kRunPlaneBytes = 2 * kRun * kPanel;
  static constexpr int InRunPlane(int key_tile, int row) {
    return 2 * kRun * (gdn::kTile * key_tile + (row ^ (key_tile & 2)));
  }

  // A thread's share of a panel: some adjacent channels of a run of tokens.
  class Block {
    static constexpr int kChannels = kPanel / gdn::kTile;

   public:
    LOCKSTEP_DEVICE void Fetch(const GlobalView& view) {
      Unroll<kRun>(
          [&](int i) { rows_[i] = gdn::GlobalRows{view}.Read<2 * kChannels>(First(), {i, 0}); });
    }
    LOCKSTEP_DEVICE void CommitRows(LdsAddress panel) const {
      Unroll<kRun>(
          [&](int i) { WriteLds(panel + kRowPanel.Offset(First() + Coord{i, 0}), rows_[i]); });
    }
    LOCKSTEP_DEVICE void CommitColumns(LdsAddress planes) const {
      Unroll<kChannels / 2>([&](int pair) {
        const auto two = [&](int token, uint32_t halves) {
          return PickBytes(rows_[token][pair], rows_[token + 1][pair], halves);
        };
        const unsigned channel = First().byte / 2 + 2 * pair;
        const int key_tile = channel / gdn::kDepth * 2 + channel / kRun % 2;
        const int row = channel % gdn::kDepth / (2 * kRun) * kRun + channel % kRun;
        WriteLds(planes + First().row / kRun * kRunPlaneBytes + InRunPlane(key_tile, row),
                 Words<16>{two(0, GdnMma::kLowHalves), two(2, GdnMma::kLowHalves),
                           two(0, GdnMma::kHighHalves), two(2, GdnMma::kHighHalves)});
      });
    }

   private:
    static LOCKSTEP_DEVICE Coord First() {
      return {ThreadId() / gdn::kTile * kRun, ThreadId() % gdn::kTile * 2 * kChannels};
    }

    Words<2 * kChannels> rows_[kRun];
  };

  // A thread's share of a record. The first wave has a second piece.
  template <auto kPlan>
  class Record {
   public:
    LOCKSTEP_DEVICE void Fetch(const GlobalView& record) {
      Unroll<kPlan.Pieces()>([&](int piece) {
        pieces_[piece] = gdn::AsBuffer(record).Load<kPlan.lane_bytes>(
            kPlan.IsActive(ThreadId(), piece) ? kPlan.Source(ThreadId(), piece).byte
                                              : GlobalView::kOutOfRange);
      });
    }
    // Calls write(offset, piece) for each that the wave has.
    template <typename Write>
    LOCKSTEP_DEVICE void Commit(const Write& write) const {
      Unroll<kPlan.Pieces()>([&](int piece) {
        if (kPlan.IsActive(Uniform(ThreadId()), piece))
          write(piece * kThreads * kPlan.lane_bytes, pieces_[piece]);
      });
    }

   private:
    Words<kPlan.lane_bytes> pieces_[kPlan.Pieces()];
  };
  using Triangle = Record<gdn::FactorPlan::For(kThreads)>;

  // In LDS its tiles lie in the order of the lanes.
  static LOCKSTEP_DEVICE void CommitTriangle(const Triangle& triangle, LdsAddress tiles) {
    const LdsAddress first =
        tiles + ThreadId() / gdn::kTile * kChunkBytes * gdn::kTile + ThreadId() % gdn::kTile * 8;
    triangle.Commit([&](int offset, Words<kChunkBytes> piece) {
      Unroll<2>([&](int half) {
        WriteLds(first + offset + half * 8 * gdn::kTile, Part<8>(piece, half));
      });
    });
  }

  struct Queued {
    Block k[kPanels];
    Block q[kPanels];
    Triangle factors[kSides];
    Record<gdn::ScalePlan::For(kThreads)> scales;
  };

  // These count from the start of LDS.
  static constexpr int RowsAt(int step) { return step % 2 * GdnBufferBytes(kConfig, 0); }
  static constexpr int ColumnsAt(int panel) { return RowsAt(kPanels + panel); }
  static constexpr int FactorAt(int factor) {
    return ColumnsAt(0) + kRowPanel.Bytes() + factor * gdn::FactorPlan::kBytes;
  }

  LOCKSTEP_DEVICE LdsAddress ScalesAt(int parity) const {
    return lds_ + GdnLdsBytes(kConfig) - (2 - parity) * gdn::kScaleTileBytes;
  }

  const gdn::Place<GdnMma::kLayout>& place_;
  LdsAddress lds_ = AllocateLds<GdnLdsBytes(kConfig)>();
  LdsAddress scales_ = 0;
};

}  // namespace lockstep::gfx942
