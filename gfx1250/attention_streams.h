// Feeds successive stages of K and V to LDS on gfx1250. A stream's Fill() has kFills parts,
// Advance() moves it to the next stage, and Wait<n>() lets only the latest n stages be in flight.
#pragma once

#include <type_traits>

#include "common/attention_config.h"
#include "common/global_view.h"
#include "common/kernel/attention_rows.h"
#include "common/kernel/attention_work.h"
#include "common/kernel/builtins.h"
#include "common/layout.h"
#include "gfx1250/async_copy.h"
#include "gfx1250/attention_config.h"
#include "gfx1250/chip.h"
#include "gfx1250/isa.h"

namespace lockstep::gfx1250 {

// One side of a slot, and a wave's share of it if lanes do the copying: eight take a cache line.
template <AttentionConfig kConfig, KvSide kSide>
struct Side {
  static constexpr TileLayout kLayout =
      kSide == KvSide::kKeys ? KeyStage(kConfig) : ValueStage(kConfig);
  static constexpr int kInSlot = kSide == KvSide::kKeys ? 0 : KeyStage(kConfig).Bytes();
  static constexpr RowPlan kPlan = RowPlan::Of(kConfig, kSide, kWaveSize, 8);

  static LOCKSTEP_DEVICE int FirstDestination(int wave) {
    const int lane = LaneId<kWaveSize>();
    return kInSlot + kLayout.Offset(
                         {wave * kPlan.wave_keys + kPlan.Row(lane, 0), 2 * kPlan.Channel(lane, 0)});
  }
};

// Each wave posts one tensor DMA descriptor a stage: the first two for half of K each, the others
// for half of V.
template <AttentionConfig kConfig>
class DenseStream {
  static constexpr int kHalfKeys = kConfig.tile.stage_keys / 2;
  static_assert(kConfig.tile.waves == 4);
  static_assert((AttentionSlots(kConfig) - StagesRead(kConfig)) * AttentionSlotBytes(kConfig) <=
                kMaxTensorBytesInFlight);

 public:
  static constexpr int kFills = 2;

  LOCKSTEP_DEVICE DenseStream(const AttentionParams& params, const AttentionWork& work) {
    work.wave < 2 ? Take<KvSide::kKeys>(params, work) : Take<KvSide::kValues>(params, work);
  }

  LOCKSTEP_DEVICE void Fill(int part, LdsAddress slot) {
    part == 0 ? copy_.Issue(view_, slot + in_slot_) : StepRows<kConfig.tile.stage_keys>(view_);
  }
  static LOCKSTEP_DEVICE void Advance() {}

  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    TensorCopy::Wait<kPending>();
  }

 private:
  template <KvSide kSide>
  LOCKSTEP_DEVICE void Take(const AttentionParams& params, const AttentionWork& work) {
    constexpr TileLayout kWhole = Side<kConfig, kSide>::kLayout;
    constexpr TileLayout kHalf = {kHalfKeys, kWhole.row_bytes, kWhole.pad_bytes};
    const int half = work.wave % 2;
    copy_ = TensorCopy::Of<kHalf>();
    view_ = DenseRows(HeadsOf(params, kSide), work, DimOf(kConfig, kSide) * 2)
                .From({half * kHalfKeys, 0});
    in_slot_ = Side<kConfig, kSide>::kInSlot + half * kHalf.Bytes();
  }

  TensorCopy copy_;
  GlobalView view_;
  int in_slot_ = 0;
};

// Tensor DMA can gather rows only from within one 2D tensor, so lanes copy these.
template <AttentionConfig kConfig, KvSide kSide>
class PagedSide {
  using Place = Side<kConfig, kSide>;
  static constexpr RowPlan kPlan = Place::kPlan;
  static_assert(kPlan.PieceBytes() == kChunkBytes);

 public:
  static constexpr int kCopies = kPlan.Rows() * kPlan.Pieces();
  static constexpr int kFills = 2 * kPlan.Rows();

  LOCKSTEP_DEVICE PagedSide(const AttentionParams& params, const AttentionWork& work)
      : addresses_(params, work, kSide), destination_(Opaque(Place::FirstDestination(work.wave))) {}

  LOCKSTEP_DEVICE void Fill(int part, LdsAddress slot) {
    const int lane = LaneId<kWaveSize>();
    if (part < kPlan.Rows()) {
      rows_[part] = addresses_.Row(kPlan.Row(lane, 0), part);
      return;
    }
    const int row = part - kPlan.Rows();
    CopyPieces<0>(rows_[row] + static_cast<unsigned>(2 * kPlan.Channel(lane, 0)),
                  destination_ + (slot + row * Place::kLayout.Pitch()));
  }

  LOCKSTEP_DEVICE void Advance() { addresses_.Advance(); }

 private:
  // The instruction's offset must be a constant, and moves both addresses.
  template <int kPiece>
  static LOCKSTEP_DEVICE void CopyPieces(const char* source, LdsAddress destination) {
    using Chunk = Vector<int, 4>;
    __builtin_amdgcn_global_load_async_to_lds_b128(GlobalPointer<Chunk>(source),
                                                   LdsPointer<Chunk>(destination),
                                                   2 * kPlan.Channel(0, kPiece), 0);
    if constexpr (kPiece + 1 < kPlan.Pieces()) CopyPieces<kPiece + 1>(source, destination);
  }

  RowAddresses<kConfig, kWaveSize> addresses_;
  int destination_;
  const char* rows_[kPlan.Rows()];
};

template <AttentionConfig kConfig, KvSide kSide>
class GeneralSide {
  using Place = Side<kConfig, kSide>;
  static constexpr RowPlan kPlan = Place::kPlan;

 public:
  static constexpr int kCopies = 0;
  static constexpr int kFills = 1;

  LOCKSTEP_DEVICE GeneralSide(const AttentionParams& params, const AttentionWork& work)
      : rows_(params, work), destination_(Opaque(Place::FirstDestination(work.wave))) {}

  LOCKSTEP_DEVICE void Fill(int /*part*/, LdsAddress slot) {
    rows_.Deliver([&](const auto& pieces) {
      Unroll<kPlan.Rows() * kPlan.Pieces()>([&](int i) {
        const int row = i / kPlan.Pieces();
        const int piece = i % kPlan.Pieces();
        WriteLds(slot + destination_ + Place::kLayout.Offset({row, 2 * kPlan.Channel(0, piece)}),
                 pieces[row][piece]);
      });
    });
  }

  static LOCKSTEP_DEVICE void Advance() {}

 private:
  GeneralRows<kConfig, kSide, kPlan, DataType::kF8E4M3> rows_;
  int destination_;
};

// Every wave copies its rows of both sides.
template <AttentionConfig kConfig, template <AttentionConfig, KvSide> typename OneSide>
class BothSides {
  using Keys = OneSide<kConfig, KvSide::kKeys>;
  using Values = OneSide<kConfig, KvSide::kValues>;

 public:
  static constexpr int kFills = Keys::kFills + Values::kFills;

  LOCKSTEP_DEVICE BothSides(const AttentionParams& params, const AttentionWork& work)
      : keys_(params, work), values_(params, work) {}

  LOCKSTEP_DEVICE void Fill(int part, LdsAddress slot) {
    part % 2 == 0 ? keys_.Fill(part / 2, slot) : values_.Fill(part / 2, slot);
  }
  LOCKSTEP_DEVICE void Advance() {
    keys_.Advance();
    values_.Advance();
  }

  template <int kPending>
  static LOCKSTEP_DEVICE void Wait() {
    if constexpr (Keys::kCopies > 0) WaitAsync<kPending*(Keys::kCopies + Values::kCopies)>();
  }

 private:
  Keys keys_;
  Values values_;
};

template <AttentionConfig kConfig>
using KvStream =
    std::conditional_t<kConfig.loader == KvLoader::kDense, DenseStream<kConfig>,
                       std::conditional_t<kConfig.IsGeneral(), BothSides<kConfig, GeneralSide>,
                                          BothSides<kConfig, PagedSide>>>;

}  // namespace lockstep::gfx1250
